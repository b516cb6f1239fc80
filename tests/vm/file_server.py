"""Single trials of the tls experiment on a pair of guests."""

import uuid
from contextlib import contextmanager

from benchlab.experiments import load_experiment
from benchlab.experiments.model import Baseline, Load
from benchlab.labs.vm.lab import lab_of
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import resolve
from tests.benchlab.by_hand import line_of
from tests.benchlab.made_up import make_plan
from tests.vm.guests import sh

CONNECTIONS = 4
SECONDS = 4
CBC = "ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-AES128-SHA256;"


def plan_of(steps, as_booted=()):
    """Few connections, so that an emulated cipher ends a reply within a short trial."""
    changes = {"load": Load(connections=CONNECTIONS), "baseline": Baseline(tunings=dict(as_booted))}
    experiment = load_experiment("tls").model_copy(update=changes)
    return make_plan(experiment, rounds=1, duration=SECONDS, steps=steps)


@contextmanager
def held(pair):
    server, client = pair
    with hold_hosts(lab_of(server, client), uuid.uuid4().hex, SECONDS, print) as hosts:
        yield hosts


@contextmanager
def trials(pair, steps, as_booted=()):
    """Gives a function that plays one of the steps, with no reboot."""
    with held(pair) as hosts:
        plan = resolve(hosts, plan_of(steps, as_booted))
        assert [row.not_applied for row in plan.contrasts if row.not_applied] == []

        def play(name):
            (configuration,) = (each for each in plan.variants if each.name == name)
            return line_of(hosts, plan, configuration, SECONDS)

        yield play


def kernel_sessions(server):
    return int(sh(server, "awk '/^TlsTxSw/ { print $2 }' /proc/net/tls_stat"))


@contextmanager
def cbc_cipher(server):
    """The kernel has none, so OpenSSL keeps the connection."""
    # Each trial starts from the pristine copy of the server's files.
    (file,) = sh(server, "ls /opt/benchlab/servers/nginx-files/*.pristine/tls.conf").split()
    sh(server, f"mv {file} /root/tls.conf; echo '{CBC}' >{file}")
    try:
        yield
    finally:
        sh(server, f"mv /root/tls.conf {file}")
