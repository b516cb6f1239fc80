"""A short run in slices on a pair of guests, with no reboot."""

from benchlab.experiments import Experiment
from tests.benchlab.made_up import make_plan

# Emulated guests answer so slowly that the usual 256 connections would need long slices.
EXPERIMENT = Experiment(
    name="sliced",
    load={"connections": 8, "threads": 2},
    baseline={"tunings": {"boot.mitigations": "off", "boot.selinux": "0"}},
    steps=[
        {"name": "tracking", "tunings": {"conntrack-rule": True}},
        {"name": "no-queue", "tunings": {"qdisc": "noqueue"}, "options": {"engine": "uring"}},
    ],
)
STOPPED = "ps -eo state=,args= | grep ^T || true"
EXTRA_SERVERS = "ss -Hltn 'sport > 8080 and sport < 8100'"


def plan(seconds):
    return make_plan(EXPERIMENT, rounds=1, duration=seconds, slices=True)
