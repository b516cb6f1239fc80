"""The bypass experiment's plan, rules, savings and report, on made-up trials."""

import re
from dataclasses import replace

import pytest

from benchlab.calls import Outcome, Probed
from benchlab.cli.measuring import plan_of
from benchlab.designs import design_of
from benchlab.designs.bypass import Bypass
from benchlab.designs.capabilities import Capabilities
from benchlab.designs.schedule import ScheduledTrial
from benchlab.errors import BadInput
from benchlab.experiments import load_experiment
from benchlab.model.run import Run
from benchlab.runner.play import requests_for
from benchlab.seam import DataPath, Lab
from tests.benchlab.made_up import answers, data_of, line, manifest_for, page_of, text_of, trial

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


def planned(**options):
    return Bypass.plan_for(load_experiment("bypass"), **options)


def judged(given):
    return line(given, planned(steps=[]), link_gbps=100)


def run_of(rates, rounds=5, **lab):
    """`rates` has each arm's rate for each number of workers."""
    plan = planned(rounds=rounds, steps=[*rates][1:])
    manifest, trials = manifest_for(plan, **lab), []
    for index, each in enumerate(plan.variants):
        arm, workers = [*["kernel"], *each.steps][-1], int(each.options["workers"])
        for number in range(1, rounds + 1):
            rate = rates[arm](workers) * (1 + (number + index) % 3 / 1000)
            given = served(rate, each.options.get("stack", "kernel"), workers)
            trials.append(trial(given, number, each.name, manifest))
    return Run(manifest, trials)


def linear(each, most=1e9):
    return lambda workers: min(each * workers, most)


def test_every_arm_has_the_same_path_and_a_queue_for_each_worker():
    plan = design_of(planned()).in_lab(LAB)
    plan = design_of(plan).resolved({"nginx-bypass": Capabilities()}, plan.recipes)
    points = {each.name: each for each in plan.variants}

    assert len(points) == 4 * 5 * 2 + 1
    assert {each.tunings["data-path"] for each in points.values()} == {"10.0.0.2"}
    for arm in ("kernel", "tuned", "af-xdp"):
        assert points[f"{arm}-610b-4w"].tunings["queues"] == 4
    assert points["dpdk-610b-4w"].options.items() >= {("workers", "4"), ("body", "610")}
    assert not points["dpdk-610b-4w"].tunings.keys() & {"queues", "irq-affinity", "xps"}
    request = requests_for(LAB, plan, ScheduledTrial(1, points["dpdk-21b-1w"]))["client"]
    assert (request.address, request.meet_at) == ("10.0.0.2", "10.0.0.1")
    assert "queues" not in request.configuration.tunings
    assert sum(t.is_profile for batch in design_of(plan).batches() for t in batch.trials) == 4


def test_a_point_that_the_host_refuses_is_left_out_alone():
    plan = planned(steps=["af-xdp"])
    tried = design_of(plan).to_probe(plan.recipes["nginx-bypass"])
    refusal = {"server.stack": Outcome(status="unsupported", detail="too many queues")}
    found = [refusal if each.name == "af-xdp-21b-6w" else {} for each in tried]

    fitted = design_of(plan).resolved(
        {"nginx-bypass": Capabilities(tried, Probed(tried=found))}, plan.recipes
    )

    missing = {c.name for c in plan.variants} - {c.name for c in fitted.variants}
    assert missing == {"af-xdp-21b-6w", "af-xdp-610b-6w"}
    assert "too many queues: af-xdp with workers = 6" in text_of(Run(manifest_for(fitted)))


def test_a_lab_with_one_interface_is_refused():
    with pytest.raises(BadInput, match="-c preset=bypass"):
        design_of(planned()).in_lab(replace(LAB, data_path=None))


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
    faster, slower, *_ = data_of(run)["savings"]

    assert (faster["kernel"], faster["point"]) == ("kernel-21b-4w", "af-xdp-21b-2w")
    assert (faster["saved"], faster["verdict"]) == (pytest.approx(4 - 1.6, abs=0.01), "gain")
    assert faster["interval"][0] < faster["saved"] < faster["interval"][1]
    assert (slower["saved"], slower["verdict"]) == (None, "not-reached")


def test_a_tuning_that_hurts_does_not_flatter_bypass():
    run = run_of({"kernel": linear(1e5), "tuned": linear(0.5e5), "af-xdp": linear(1e5)})
    summary = data_of(run)
    steps = {step["name"]: step for step in summary["steps"]}

    assert steps["tuned-21b-2w"]["verdict"] == "loss"
    assert steps["af-xdp-21b-2w"]["verdict"] == "negligible"
    assert {each["verdict"] for each in summary["savings"]} == {"negligible"}


def test_a_tuning_that_helps_is_what_bypass_has_to_beat():
    run = run_of({"kernel": linear(1e5), "tuned": linear(2e5), "dpdk": linear(3e5)})
    step = next(each for each in data_of(run)["steps"] if each["name"] == "dpdk-21b-2w")
    assert (step["before"], step["gain"]) == ("tuned-21b-2w", pytest.approx(0.5, abs=0.01))


def test_one_round_claims_no_saving():
    run = run_of({"kernel": linear(1e5), "dpdk": linear(3e5)}, rounds=1)
    assert {each["verdict"] for each in data_of(run)["savings"]} == {"not-reached"}


def test_the_report_plots_each_arm_and_marks_a_full_link():
    run = run_of({"kernel": linear(2e5), "af-xdp": linear(6e5, 2e6)}, link_gbps=4)
    page, text = page_of(run), text_of(run)

    assert page.count('<use xlink:href="#m') >= 2 * 2 * 5
    assert page.count(">link</text>") == 2 * 2
    for shown in (page, text):
        assert "af-xdp with 2 workers reaches it, and at equal rate saves 4.00 cores" in shown
        assert re.search(r"ena.*native-copy", shown)
        assert "reconstruction" in shown


def test_a_run_with_no_valid_trial_still_has_a_report():
    run = replace(run_of({"kernel": linear(1), "dpdk": linear(1)}), trials=[])
    assert "No arm that bypasses" in page_of(run)
