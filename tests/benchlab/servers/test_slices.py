"""Real servers that take turns between namespaces."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from benchlab.designs.schedule import ScheduledTrial
from benchlab.experiments import Experiment
from benchlab.labs import local
from benchlab.model.run import Invocation
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import choose_method, resolve
from benchlab.runner.manifest import manifest_of
from benchlab.runner.method import with_method
from benchlab.runner.play import play
from benchlab.runner.record import record_trial
from tests.benchlab.made_up import make_plan

pytestmark = pytest.mark.usefixtures("steady_machine")

SERVER = Path(__file__).with_name("sliced.py").read_text()
BACKLOG = {"tunings": {"sysctl.net.core.somaxconn": 999}}


@pytest.fixture
def plan_of(project):
    def write(habit, port="{port}", step=BACKLOG, name="sliced", keys=""):
        table = f"""
            [servers.mine]
            source = "src"
            run = "exec python3 {name}.py {port} {{habit}}"
            options.habit = {{ usual = "{habit}", deadly = "dies" }}
            {keys}
        """
        project({"lab.toml": table, f"src/{name}.py": SERVER})
        load = {"connections": 6, "threads": 1}
        experiment = Experiment(name="light", load=load, steps=[{"name": "step", **step}])
        return make_plan(experiment.for_server("mine"), rounds=1, slices=True)

    return write


def a_round(hosts, plan, seconds=0.3, **asked):
    """Return the trials by name. With `whole_trials`, there is only the baseline's."""
    plan = with_method(resolve(hosts, plan).having(duration_seconds=seconds, **asked), hosts.lab)
    group = [ScheduledTrial(1, each) for each in plan.variants[: None if plan.slicing else 1]]
    manifest = manifest_of("by hand", hosts, plan, Invocation())
    played = zip(group, play(hosts, plan, group), strict=True)
    return {each.variant.name: record_trial(each, replies, manifest) for each, replies in played}


def states_of(name):
    """Return the state of each Python process that runs that file, by its id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_text().split("\0")[1:2] == [f"{name}.py"]:
                found[process.name] = (process / "stat").read_text().rpartition(") ")[2][0]
    return found


def test_each_variant_has_its_own_files_and_its_own_tunings_and_rests_in_turn(hosts, plan_of):
    name, seen, done = f"s{uuid.uuid4().hex}", [], threading.Event()
    plan = plan_of("tells_of_backlog", name=name)

    def watch():
        while not done.wait(0.01):
            seen.append(states_of(name))

    with ThreadPoolExecutor() as pool:
        pool.submit(watch)
        try:
            trials = a_round(hosts, plan, 0.6)
        finally:
            done.set()

    statuses = {name: (each.valid, list(each.statuses)) for name, each in trials.items()}
    assert statuses == {
        "baseline": (True, ["200"]),
        "control": (True, ["200"]),
        "step": (True, ["201"]),
    }
    at_rest = [[*each.values()].count("T") for each in seen if len(each) == 3]
    assert max(set(at_rest), key=at_rest.count) in (2, 3)
    assert states_of(name) == {}


def test_a_known_delay_is_the_p99_in_slices_as_in_a_whole_trial(hosts, plan_of):
    plan = plan_of("waits")
    sliced = a_round(hosts, plan.having(chosen_steps=[]), 1.5)
    whole = a_round(hosts, plan, 1, whole_trials="to compare")

    p99s = [each.latency_us.p99 for each in (*sliced.values(), *whole.values())]
    print(p99s)
    # A pause that counted would add a whole slice, which is about a second.
    assert [200e3 <= each < 400e3 for each in p99s] == [True] * 3


def test_a_slow_servers_waves_of_replies_do_not_round_its_rate_in_a_whole_trial(hosts, plan_of):
    (trial,) = a_round(hosts, plan_of("is_slow"), 0.5, whole_trials="it is slow").values()
    # Two waves of six replies fall in the half second, which would make 24 per second.
    assert 0 < trial.requests_per_second <= 6 / 0.3


def test_a_server_that_dies_spoils_only_its_own_trial(hosts, plan_of):
    trials = a_round(hosts, plan_of("plain", step={"options": {"habit": "deadly"}}))
    assert [each.valid for each in trials.values()] == [True, True, False]


@pytest.mark.parametrize(
    ("habit", "port", "reason"),
    [
        ("has_a_second_port", "{port}", "mine could not run twice side by side"),
        ("plain", "8080", "mine could not run twice side by side"),
        ("ticks", "{port}", "of a CPU with no load"),
    ],
)
def test_a_server_that_cannot_take_turns_gets_whole_trials(hosts, plan_of, habit, port, reason):
    plan = choose_method(hosts, resolve(hosts, plan_of(habit, port)), None)
    assert (plan.slicing, reason in plan.whole_trials) == (None, True), plan.whole_trials


def test_a_script_that_pauses_gets_whole_trials(hosts, plan_of, project):
    project({"load.lua": "function delay() return 10 end"})
    plan = choose_method(hosts, resolve(hosts, plan_of("plain", keys='script = "load.lua"')), None)
    assert "a script with delay()" in plan.whole_trials


def test_several_clients_share_each_slice(plan_of):
    with (
        local.open_lab(print, clients=3) as lab,
        hold_hosts(lab, uuid.uuid4().hex, 1, print) as hosts,
    ):
        trials = a_round(hosts, plan_of("plain"))

    for trial in trials.values():
        shares = [each.requests_per_second for each in trial.clients.values()]
        assert (len(shares), min(shares) > 0, any(trial.errors.values())) == (3, True, False)
        assert sum(shares) == pytest.approx(trial.requests_per_second, rel=1e-3)
