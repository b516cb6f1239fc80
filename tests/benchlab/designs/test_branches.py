"""Steps that start from an earlier one, and steps that change the work."""

import pytest
from pydantic import ValidationError

from benchlab.analysis.best import best_of
from benchlab.designs import design_of
from benchlab.experiments import Experiment, load_experiment
from benchlab.report.run import answer
from benchlab.report.sections.steps import rows
from tests.benchlab.designs.test_ladder import fitted
from tests.benchlab.made_up import answers, make_plan, manifest_for, summary_of, trial

STEPS = [
    {"name": "secure", "condition": True, "tunings": {"a": 1}},
    {"name": "offload", "tunings": {"b": 1}},
    {"name": "cold", "condition": True, "after": "baseline", "tunings": {"c": 1}},
    {"name": "one", "tunings": {"d": 1}},
    {"name": "two", "tunings": {"e": 1}},
]
FORKED = Experiment(name="x", steps=STEPS)
ALL = [step["name"] for step in STEPS]


def sides(plan):
    return {c.name: (c.before, c.after) for c in plan.contrasts if c.after and c.kind != "control"}


def tunings(plan):
    return {each.name: "".join(each.tunings) for each in plan.variants}


def test_a_branch_has_nothing_of_the_other_and_the_total_keeps_to_one_kind_of_work():
    plan = make_plan(FORKED)
    assert tunings(plan) == {
        "baseline": "",
        "control": "",
        "secure": "a",
        "offload": "ab",
        "cold": "c",
        "one": "cd",
        "two": "cde",
    }
    assert sides(plan)["cold"] == ("baseline", "cold")
    assert sides(plan)["all"] == ("cold", "two")
    tried = design_of(plan).to_probe(plan.recipes["tserve"])
    assert ["".join(each.tunings) for each in tried] == ["", "a", "ab", "c", "cd", "cde"]


@pytest.mark.parametrize(
    "plan",
    [
        make_plan(FORKED, steps=[name for name in ALL if name != "cold"]),
        fitted(make_plan(FORKED), refused=["c"]),
    ],
)
def test_without_the_fork_the_ladder_goes_straight_on(plan):
    assert tunings(plan)["two"] == "abde"
    assert sides(plan)["one"] == ("offload", "one")
    assert sides(plan)["all"] == ("secure", "two")


def test_an_ablation_takes_away_tunings_and_never_the_work():
    plan = make_plan(FORKED, ablate=True)
    assert tunings(plan)["without-one"] == "ce"
    assert sides(plan) == {
        "secure": ("baseline", "secure"),
        "offload": ("secure", "offload"),
        "cold": ("baseline", "cold"),
        "one": ("without-one", "full"),
        "two": ("without-two", "full"),
        "all": ("cold", "full"),
    }


def test_a_ladder_that_ends_in_a_condition_has_no_total():
    plan = make_plan(FORKED, steps=ALL[:3])
    assert (plan.references, "all" in sides(plan)) == (["cold"], False)


@pytest.mark.parametrize("after", ["two", "one", "nothing"])
def test_a_step_can_follow_only_an_earlier_one(after):
    with pytest.raises(ValidationError, match="Choose from baseline, secure, offload, cold "):
        Experiment(name="x", steps=[*STEPS[:3], STEPS[3] | {"after": after}, STEPS[4]])


def test_easier_work_is_never_the_best():
    levels = {"baseline": 1000, "control": 1000, "secure": 500, "offload": 900}
    levels |= {"cold": 200, "one": 300, "two": 300}
    trials = [
        trial(answers(level * (1 + (number * len(name) % 3) / 1000)), number, name)
        for name, level in levels.items()
        for number in range(1, 6)
    ]

    summary = summary_of(manifest_for(make_plan(FORKED, rounds=5)), trials)

    assert best_of(summary, "tserve").variant.name in ("one", "two")
    said = answer(summary)
    assert said.startswith("From 200 requests per second at cold to 300 ")
    assert "What harder work costs: cold (-80.0%) and secure (-50." in said
    assert "What hurt" not in said
    marked = {row.name: row.marks for row, _ in rows(summary, "tserve") if row.marks}
    assert marked == {"cold": ["over baseline"], "all": ["over cold"]}


@pytest.mark.parametrize(
    ("steps", "ablate", "before", "last"),
    [
        (None, False, "pinning", "io-uring"),
        (None, True, "full", "io-uring"),
        (["reuseport", "pinning", "xps-off", "netfilter"], False, "pinning", "netfilter"),
        (["reuseport", "pinning", "xps-off"], False, "pinning", "pinning"),
    ],
)
def test_xps_off_is_a_side_step_that_nothing_builds_on(steps, ablate, before, last):
    plan = make_plan(load_experiment("udp"), steps=steps, ablate=ablate)

    assert [each.name for each in plan.variants if not each.tunings["xps"]] == ["xps-off"]
    assert sides(plan)["xps-off"] == (before, "xps-off")
    assert sides(plan)["all"] == ("baseline", last)
