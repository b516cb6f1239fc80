"""benchlab compare, between launches."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.benchlab.stored import FORMAT_1, copy_of_run

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]
LUCK = (1.0, 1.01, 0.99)
INTEL = {"server_type": "c6in.xlarge", "server_dollars_per_hour": 0.36}
# Older runs, such as the ones above, do not record their placement group.
GRAVITON = {"server_type": "c6gn.xlarge", "server_dollars_per_hour": 0.18, "placement_group": True}


@pytest.fixture
def side(tmp_path):
    """Three runs, each on an instance of its own unless `instances` says otherwise."""

    def make(name, rental, rate, kernel="6.12.1.x86_64", instances="abc", also=lambda *_: None):
        def launch(index):
            def edit(about, trials):
                shared = {"region": "us-east-2", "client_type": "c6in.4xlarge", "price_source": "x"}
                about["lab"] |= {"kind": "aws", "rental": shared | rental}
                about["metric"] = "requests_per_second"
                about["hosts"]["server"] |= {"id": name + instances[index], "kernel": kernel}
                for trial in trials:
                    trial["requests_per_second"] = rate * LUCK[index]
                    trial["cpu_us_per_request"]["server"] = 4e6 / trial["requests_per_second"]
                    trial["cpu"]["client"]["cpus"] = 16
                    trial["latency_us"]["p99"] = 1e9 / trial["requests_per_second"]
                also(about, trials)

            return copy_of_run(tmp_path / f"{name}{index}", edit)

        return list(map(launch, range(3)))

    return make


def change_recipe(about, **keys):
    for each in about["configurations"]:
        each["recipe"] |= keys


def verdicts(data, configuration="baseline"):
    return [each["verdict"] for each in data["results"] if each["configuration"] == configuration]


def test_a_slower_type_can_be_the_cheaper_one(benchlab, side):
    folders = *side("intel", INTEL, 1e6), *side("arm", GRAVITON, 8e5, "6.12.1.aarch64")

    data, text = benchlab("compare", *folders, "--json").data, benchlab("compare", *folders).out

    assert [(each["name"], len(each["launches"])) for each in data["sides"]] == [
        ("c6in.xlarge", 3),
        ("c6gn.xlarge", 3),
    ]
    assert (verdicts(data), verdicts(data, "control")) == (["worse"] * 3 + ["better"], [])
    assert re.search(r"tserve/baseline +1,000 +1,250 +\+25.0% +\S+ to \S+ +worse", text)
    assert re.search(r"tserve/baseline +0.1 +0.0625 +-37.5% +\S+ to \S+ +better", text)


def test_a_slower_side_that_uses_less_cpu_is_a_trade_off_and_never_better(benchlab, side):
    def thrifty(about, trials):
        for trial in trials:
            trial["cpu_us_per_request"]["server"] /= 10

    folders = *side("intel", INTEL, 1e6), *side("arm", GRAVITON, 2e5, also=thrifty)
    data = benchlab("compare", *folders, "--json").data
    assert verdicts(data) == ["trade-off", "trade-off", "worse", "worse"]
    assert data["results"][0]["reason"] == "rate -80.0%, CPU per request -50.0%"


@pytest.mark.parametrize(("key", "shown"), [("digest", "source"), ("run", "run")])
def test_runs_whose_server_changed_are_not_called_the_same(benchlab, tmp_path, key, shown):
    def edit(about, trials):
        change_recipe(about, **{key: f"{about['configurations'][0]['recipe'][key]} new"})

    same, changed = copy_of_run(tmp_path / "same"), copy_of_run(tmp_path / "changed", edit)
    assert "were the same" in benchlab("compare", FORMAT_1, same).out
    out = benchlab("compare", FORMAT_1, changed).out
    assert ("were the same" in out, f"recipe.tserve.{shown}" in out) == (False, True)


def test_compare_and_report_agree_on_a_bypass_run_with_a_faster_tuned_kernel(benchlab, tmp_path):
    stored, folder = FORMAT_1.with_name("bypass"), tmp_path / "tuned"
    shutil.copytree(stored, folder)
    about = json.loads((folder / "run.json").read_text())
    trials = list(map(json.loads, (stored / "trials.jsonl").read_text().splitlines()))
    kernel, tuned = "kernel-610b-1w", "tuned-610b-1w"
    about["configurations"].append(about["configurations"][0] | {"name": tuned})
    faster = [
        each | {"configuration": tuned, "cpu_us_per_request": {"server": 8, "client": 8}}
        for each in trials
        if each["configuration"] == kernel
    ]
    (folder / "run.json").write_text(json.dumps(about))
    (folder / "trials.jsonl").write_text("".join(json.dumps(t) + "\n" for t in trials + faster))

    steps = benchlab("report", folder, "--json").data["steps"]

    assert steps[-1]["before"] == tuned
    assert benchlab("compare", folder, stored, "--json").data["runs"][0]["steps"] == steps


def test_each_kernel_is_set_against_the_first(benchlab, side):
    kernels = {"6.1.1": 1e6, "6.12.1": 1e6, "6.18.1": 1.3e6}
    folders = [each for name, rate in kernels.items() for each in side(name, INTEL, rate, name)]
    data = benchlab("compare", *folders, "--json").data
    assert [each["name"] for each in data["sides"]] == [f"Linux {name}" for name in kernels]
    assert verdicts(data) == ["inconclusive"] * 4 + ["better"] * 4


def test_runs_on_one_instance_are_one_launch(benchlab, side):
    folders = *side("intel", INTEL, 1e6), *side("arm", GRAVITON, 2e6, instances="aab")
    data = benchlab("compare", *folders, "--json").data
    assert (verdicts(data), data["results"][0]["interval"]) == ([None] * 4, None)
    assert "it takes 3 launches on each side" in benchlab("compare", *folders).out


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda about: about["hosts"]["server"].update(kernel="6.18"), "both the kind of server"),
        (lambda about: about["lab"]["rental"].update(INTEL), "they are one side"),
        (lambda about: about["experiment"]["load"].update(connections=8), "different loads"),
        (lambda about: about["lab"]["rental"].update(client_type="c5n.large"), "different clients"),
        (lambda about: about["lab"]["rental"].update(placement_group=False), "placements"),
        (lambda about: about.update(baseline="stock"), "different baselines"),
        (
            lambda about: change_recipe(about, name="nginx"),
            "different servers",
        ),
        (lambda about: change_recipe(about, path="/b"), "recipe differs"),
        (lambda about: change_recipe(about, digest="b"), "recipe differs"),
    ],
)
def test_no_verdict_where_something_else_could_be_the_cause(benchlab, side, change, reason):
    others = side("arm", GRAVITON, 2e6, also=lambda about, trials: change(about))
    out = " ".join(benchlab("compare", *side("intel", INTEL, 1e6), *others).out.split())
    assert (reason in out, "better" in out) == (True, False)


@pytest.mark.parametrize(("rate", "verdict"), [(5e5, "inconclusive"), (2e6, "better")])
def test_a_capped_side_can_win_and_cannot_lose(benchlab, side, rate, verdict):
    def cap(about, trials):
        for trial in trials:
            trial["lower_bound"] = ["pps_allowance_exceeded grew on the server"]

    folders = *side("intel", INTEL, 1e6), *side("arm", GRAVITON, rate, also=cap)
    assert verdicts(benchlab("compare", *folders, "--json").data)[0] == verdict


def test_lineups_are_compared_server_by_server(benchlab, rented):
    for kind, hyper in (("c6in", 4e5), ("c6gn", 6e5)):
        rented.server_type, rented.rates["hyper"] = f"{kind}.xlarge", hyper
        rented.broken = {("gnet", "try-server"): ["no"]} if kind == "c6gn" else {}
        benchlab("run", "frameworks", "--on", "aws", "--rounds", "1", "--out", f"{kind}0")
        for index in (1, 2):
            path = Path(shutil.copytree(f"{kind}0", f"{kind}{index}"), "run.json")
            about = json.loads(path.read_text())
            about["hosts"]["server"]["id"] = f"{kind}{index}"
            path.write_text(json.dumps(about))

    data = benchlab("compare", *sorted(Path().glob("c6*"), reverse=True), "--json").data

    rates = [each for each in data["results"] if each["measure"] == "rate"]
    assert {(r["server"], r["configuration"]): r["verdict"] for r in rates} == {
        (server, end): "better" if server == "hyper" else "negligible"
        for server in ("tserve", "hyper", "newcomer")
        for end in ("baseline", "full")
    }
    one_each = benchlab("compare", "c6in0", "c6gn0").out
    assert re.search(r"hyper/full +4[\d,]+ +7[\d,]+ +\+\d\d.\d%\n", one_each)
    assert "[2] gnet could not be built or started" in one_each
    assert "hyper/all" in benchlab("compare", "c6in0", "c6in1").out


def test_it_says_when_the_clients_kernel_changed_with_the_servers(benchlab, side):
    def client_too(about, trials):
        about["hosts"]["client"]["kernel"] = "6.18.1"

    old = side("old", INTEL, 1e6)
    alone, both = side("a", INTEL, 2e6, "6.18.1"), side("b", INTEL, 2e6, "6.18.1", also=client_too)
    assert "both hosts" not in benchlab("compare", *old, *alone, "--json").data["note"]
    assert "both hosts" in " ".join(benchlab("compare", *old, *both).out.split())


@pytest.mark.parametrize(("image", "is_judged"), [("app:latest", False), ("app@sha256:ab", True)])
def test_a_pulled_image_is_judged_only_if_it_cannot_have_moved(benchlab, side, image, is_judged):
    def pulled(about, trials):
        change_recipe(about, image=image, image_from="registry", probe=None)

    folders = *side("intel", INTEL, 1e6, also=pulled), *side("arm", GRAVITON, 2e6, also=pulled)
    assert any(verdicts(benchlab("compare", *folders, "--json").data)) == is_judged
