"""The bypass experiment's plan, rules, savings and report, on made-up trials."""

import re
from dataclasses import replace

import pytest

from benchlab.cli.measuring import plan_of
from benchlab.errors import BadInput
from benchlab.experiments import load_experiment
from benchlab.protocols import PROTOCOLS
from benchlab.report.kinds import kind_of
from benchlab.run import make_sweep
from benchlab.run.abilities import Abilities
from benchlab.run.description import stored_plan
from benchlab.run.folder import RunFolder
from benchlab.run.schedule import visits
from benchlab.run.trial_requests import trial_requests
from benchlab.seam import DataPath, Lab
from tests.benchlab.run.answers import answers, trial
from tests.benchlab.stored import FORMAT_1

LAB = Lab("aws", "", None, None, "10.0.0.1", data_path=DataPath("10.0.0.2"))


def served(rate, stack="kernel", workers=1, cores=None, segments=None, own=(), client=(), **more):
    status = {"tcp_stack": "Linux", "driver": "ena", "xdp_mode": None, "mtu": 1500}
    status |= {"queues": workers} | more
    if stack != "kernel":
        status["tcp_stack"] = "smoltcp 0.12.0"
        status["xdp_mode"] = "native-copy" if stack == "af-xdp" else None
        status["counters"] = {"accepted": 257, "queue_packets": [9] * workers} | dict(own)
    segments = segments or (2 * rate if stack == "kernel" else 4)
    server = {
        "options": {"stack": stack, "workers": str(workers)},
        "stack": status,
        "cpu": dict.fromkeys(("process_cores", "host_cores"), cores or workers),
        "counters": {"kernel_tcp_segments_per_second": segments, "packets_sent_per_second": rate},
    }
    return answers(rate, server, client, bytes_per_second=170 * rate)


def judged(given, *place, link_gbps=100):
    return trial(given, *place, protocol=PROTOCOLS["bypass"], link_gbps=link_gbps)


def run_of(rates, rounds=5, **lab):
    """`rates` has each arm's rate for each number of workers."""
    plan = make_sweep(load_experiment("bypass"), rounds=rounds, steps=[*rates][1:])
    trials = []
    for index, each in enumerate(plan.configurations):
        arm, workers = [*["kernel"], *each.steps][-1], int(each.options["workers"])
        for number in range(1, rounds + 1):
            rate = rates[arm](workers) * (1 + (number + index) % 3 / 1000)
            given = served(rate, each.options.get("stack", "kernel"), workers)
            trials.append(judged(given, number, each.name, **lab))
    stored = RunFolder(FORMAT_1).read()
    about = stored.about | plan.model_dump(mode="json") | {"duration_seconds": 5, "link": None}
    about |= {"metric": "requests_per_second", "lab": about["lab"] | {"shares_machine": False}}
    return replace(stored, about=about, trials=trials, profiles={})


def summary_of(run):
    return kind_of(run).summarize(run.about, run.trials)


def linear(each, most=1e9):
    return lambda workers: min(each * workers, most)


def test_every_arm_has_the_same_path_and_a_queue_for_each_worker():
    plan = make_sweep(load_experiment("bypass")).in_lab(LAB)
    plan = plan.fitted(Abilities(), Abilities(), None)
    points = {each.name: each for each in plan.configurations}

    assert len(points) == 4 * 5 * 2 + 1
    assert {each.tunings["data-path"] for each in points.values()} == {"10.0.0.2"}
    for arm in ("kernel", "tuned", "af-xdp"):
        assert points[f"{arm}-610b-4w"].tunings["queues"] == 4
    assert points["dpdk-610b-4w"].options.items() >= {("workers", "4"), ("body", "610")}
    assert not points["dpdk-610b-4w"].tunings.keys() & {"queues", "irq-affinity", "xps"}
    request = trial_requests(LAB, plan, points["dpdk-21b-1w"], 5, None)["client"]
    assert (request["address"], request["meet_at"]) == ("10.0.0.2", "10.0.0.1")
    assert "queues" not in request["configuration"]["tunings"]
    assert sum(slot.is_profile for visit in visits(plan) for slot in visit) == 4


def test_a_point_that_the_host_refuses_is_left_out_alone():
    plan = make_sweep(load_experiment("bypass"), steps=["af-xdp"])
    tried = plan.to_survey()
    refusal = {"server.stack": {"status": "unsupported", "detail": "too many queues"}}
    found = [refusal if each.name == "af-xdp-21b-6w" else {} for each in tried]

    fitted = plan.fitted(Abilities(tried, {"untouched": {}, "tried": found}), Abilities(), None)

    missing = {c.name for c in plan.configurations} - {c.name for c in fitted.configurations}
    assert missing == {"af-xdp-21b-6w", "af-xdp-610b-6w"}


def test_a_lab_with_one_interface_is_refused():
    with pytest.raises(BadInput, match="-c preset=bypass"):
        make_sweep(load_experiment("bypass")).in_lab(replace(LAB, data_path=None))


@pytest.mark.parametrize(("servers", "ablate"), [(["nginx"], False), (None, True)])
def test_flags_that_mean_nothing_to_a_sweep_are_refused(servers, ablate):
    with pytest.raises(BadInput, match="--steps chooses the arms"):
        plan_of("bypass", servers, None, None, None, None, ablate)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('extends = "bypass"\n[sweep]\nbodies = [100]', "bodies: 100: .* choose from 21, 610"),
        ('extends = "bypass"\n[sweep]\nworkers = [0]', "sweep: workers: .* equal to 1"),
        ('extends = "bypass"\n[sweep]\nworker = [1]', "Did you mean .?workers"),
        ('extends = "http"\n[sweep]\nworkers = [1]\nbodies = [21]', 'extends = "bypass"'),
    ],
)
def test_a_wrong_sweep_is_explained(tmp_path, text, said):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(BadInput, match=said):
        load_experiment(str(tmp_path / "mine.toml"))


@pytest.mark.parametrize("typed", ["[8, 3, 3]", '"3, 8"', '["3", "8"]'])
def test_a_users_counts_replace_the_built_in_ones(tmp_path, typed):
    (tmp_path / "mine.toml").write_text(f'extends = "bypass"\n[sweep]\nworkers = {typed}')
    sweep = load_experiment(str(tmp_path / "mine.toml")).sweep
    assert (sweep.workers, sweep.bodies) == ([3, 8], [21, 610])


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (served(1e5, "af-xdp", segments=1000), "kernel's TCP counters rose with the load"),
        (served(1e5, "dpdk", segments=2e5), "kernel's TCP counters rose with the load"),
        (served(1e5, "af-xdp", own={"accepted": 3}), "did not accept every connection"),
        (served(1e5, "dpdk", 2, own={"queue_packets": [9, 0]}), "queue received no packet"),
        (served(1e5, segments=4), "did not leave through the kernel's TCP"),
        (served(1e5, mtu=9001), "MTU was not 1500"),
        (served(1e5, workers=2, queues=8), "one queue for each worker"),
    ],
)
def test_a_trial_that_was_not_what_it_is_called_is_invalid(given, reason):
    record = judged(given)
    assert not record["valid"]
    assert [reason in each for each in record["reasons"]] == [True]


def test_limits_are_seen_though_dpdk_has_the_card_and_always_looks_busy():
    saturated = {"cpu": {"process_cores": 16, "host_cores": 16}}
    capped = {"pps_allowance_exceeded": 1e5}

    assert judged(served(1e6, "dpdk", client=saturated))["lower_bound"] == [
        "the client was saturated"
    ]
    assert judged(served(1e6, "dpdk", own=capped))["lower_bound"] == [
        "pps_allowance_exceeded grew on the server"
    ]
    assert judged(served(1e6, "dpdk", own={"pps_allowance_exceeded": 100}))["lower_bound"] == []


def test_the_saving_is_between_the_cheapest_points_that_reach_the_kernels_best():
    # The kernel gains nothing from its last two workers, so they are no saving.
    run = run_of({"kernel": linear(1e5, 4e5), "af-xdp": linear(2.5e5), "dpdk": linear(0.5e5)})
    faster, slower, *_ = summary_of(run)["savings"]

    assert (faster["kernel"], faster["point"]) == ("kernel-21b-4w", "af-xdp-21b-2w")
    assert (faster["saved"], faster["verdict"]) == (pytest.approx(4 - 1.6, abs=0.01), "gain")
    assert faster["interval"][0] < faster["saved"] < faster["interval"][1]
    assert (slower["saved"], slower["verdict"]) == (None, "not-reached")


def test_a_tuning_that_hurts_does_not_flatter_bypass():
    run = run_of({"kernel": linear(1e5), "tuned": linear(0.5e5), "af-xdp": linear(1e5)})
    summary = summary_of(run)
    steps = {step["name"]: step for step in summary["steps"]}

    assert steps["tuned-21b-2w"]["verdict"] == "loss"
    assert steps["af-xdp-21b-2w"]["verdict"] == "negligible"
    assert {each["verdict"] for each in summary["savings"]} == {"inconclusive"}


def test_a_tuning_that_helps_is_what_bypass_has_to_beat():
    run = run_of({"kernel": linear(1e5), "tuned": linear(2e5), "dpdk": linear(3e5)})
    step = next(each for each in summary_of(run)["steps"] if each["name"] == "dpdk-21b-2w")
    assert (step["before"], step["gain"]) == ("tuned-21b-2w", pytest.approx(0.5, abs=0.01))


def test_one_round_claims_no_saving():
    run = run_of({"kernel": linear(1e5), "dpdk": linear(3e5)}, rounds=1)
    assert {each["verdict"] for each in summary_of(run)["savings"]} == {"not-reached"}


def test_the_report_plots_each_arm_and_marks_a_full_link():
    run = run_of({"kernel": linear(2e5), "af-xdp": linear(6e5, 2e6)}, link_gbps=4)
    kind, summary = kind_of(run), summary_of(run)
    page, text = kind.page(run, summary), " ".join(kind.text(run.about, summary).split())

    assert page.count("<circle") == 2 * 2 * 5
    assert page.count('<circle class="missed"') == page.count(">link</text>") == 2 * 2
    for shown in (page, text):
        assert "af-xdp with 2 workers reaches it, and at equal rate saves 4.00 cores" in shown
        assert re.search(r"ena.*native-copy", shown)
        assert "reconstruction" in shown
    assert stored_plan(run).configurations[0].name == "kernel-21b-1w"


def test_a_run_with_no_valid_trial_still_has_a_report():
    run = replace(run_of({"kernel": linear(1), "dpdk": linear(1)}), trials=[])
    assert "No arm that bypasses" in kind_of(run).page(run, summary_of(run))
