"""Trials with and without pinned interrupts on a pair of guests, with no reboot."""

from contextlib import contextmanager

from benchlab.experiments import load_experiment
from benchlab.experiments.model import Baseline
from benchlab.runner.launch import resolve
from tests.benchlab.by_hand import line_of
from tests.benchlab.made_up import make_plan
from tests.vm.file_server import held
from tests.vm.guests import sh

SECONDS = 2
PINNED, CROSSED = {"0": "0", "1": "1"}, {"0": "1", "1": "0"}
SET_MASKS = r"""for queue in 0 1; do
    for irq in $(grep -E "virtio.*-(in|out)put\.$queue" /proc/interrupts | cut -d : -f 1)
    do echo {mask} >/proc/irq/$irq/smp_affinity_list; done
done"""


def main_cpus(by_queue):
    return {queue: max(counts, key=counts.get) for queue, counts in by_queue.items()}


def cross_over(server, client):
    """virtio starts out as pinning leaves it, so put each interrupt on the other CPU.

    Its mask then allows both, which is when restoring the mask alone moves nothing.
    """
    sh(server, "systemctl stop irqbalance; rm -f /opt/benchlab/state/interrupt-origins.json")
    sh(server, SET_MASKS.format(mask="$((1 - queue))"))
    sh(client, "twrk -c 64 -d 2 --timeout 30s http://server.tfb:8080/json")
    sh(server, SET_MASKS.format(mask="0-1"))


@contextmanager
def trials(pair):
    as_booted = Baseline(tunings={"boot.mitigations": "off"})
    experiment = load_experiment("http").model_copy(update={"baseline": as_booted})
    with held(pair) as hosts:
        plan = resolve(hosts, make_plan(experiment, rounds=1, duration=SECONDS, steps=["locality"]))

        def play(name):
            (configuration,) = (each for each in plan.variants if each.name == name)
            return line_of(hosts, plan, configuration, SECONDS)

        yield play
