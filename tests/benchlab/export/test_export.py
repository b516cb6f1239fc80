"""No exported script runs here. tests/benchlab/labs/test_local.py and tests/vm run them."""

import base64
import configparser
import gzip
import shlex
import subprocess

import pytest
import yaml

from benchlab.experiments import Experiment
from tests.benchlab.export.runs import HTTP, write_run
from tests.benchlab.stored import copy_of_run

pytest_plugins = ["tests.fake_aws.fixtures"]


@pytest.fixture
def export(benchlab, tmp_path):
    """From a run on a host that took everything, in which each step gained."""

    def run(*options, experiment=HTTP):
        if not (tmp_path / "run").exists():
            plan = write_run(tmp_path / "run", experiment)
            run.measured = {each.name: each.tunings for each in plan.variants}
        return benchlab("export", tmp_path / "run", *options)

    return run


def test_risky_steps_are_left_out_and_it_says_so(export):
    done = export("--json")
    assert done.data["configuration"] == "io-uring"
    assert list(done.data["left_out"]) == [
        *("baseline", "mitigations", "audit-seccomp", "netfilter", "noqueue", "last-drops")
    ]
    tunings = done.data["tunings"]
    assert (tunings["adaptive-rx"], tunings["tx-usecs"], tunings["xps"]) == (True, 256, True)
    assert "sysctl.net.core.somaxconn" not in tunings
    assert not tunings.keys() & {"boot.mitigations", "qdisc", "rx-usecs", "conntrack-rule"}
    assert "THIS DIFFERS FROM WHAT WAS MEASURED" in done.data["files"]["tune.sh"]

    assert done.err.endswith("--include mitigations,audit-seccomp,netfilter,noqueue,last-drops\n")
    exact = export("--json", "--include", "all").data
    assert (exact["tunings"], exact["left_out"]) == (export.measured["io-uring"], {})
    assert "exactly as they were measured" in exact["files"]["tune.sh"]
    assert "Warning, mitigations" in exact["files"]["tune.sh"]


@pytest.mark.parametrize(
    ("step", "is_left_out"),
    [
        ({"tunings": {"boot.nospectre_v2": True}}, True),
        ({"tunings": {"boot.iommu.passthrough": 1}}, True),
        ({"tunings": {"boot.tsx": "off"}}, False),
        ({"tunings": {"boot.mitigations": "auto,nosmt"}}, False),
        ({"tunings": {"sysctl.net.ipv4.tcp_syncookies": 0}}, True),
        ({"tunings": {"sysctl.net.ipv4.tcp_syncookies": "0x0"}}, True),
        ({"tunings": {"sysctl.net.ipv4.conf.eth0/100.rp_filter": 0}}, True),
        ({"tunings": {"sysctl.net/ipv4/conf/eth0.100/rp_filter": 0}}, True),
        ({"tunings": {"background-services": False}}, True),
        ({"tunings": {"sysctl.vm.overcommit_memory": 1}}, False),
        ({"tunings": {"sysctl.vm.overcommit_memory": 1}, "production": False}, True),
    ],
)
def test_a_users_own_step_is_judged_by_what_it_sets(export, step, is_left_out):
    experiment = Experiment(name="own", steps=[step | {"name": "mine"}])
    assert bool(export("--json", experiment=experiment).data["left_out"]) == is_left_out


@pytest.mark.parametrize("name", ["baseline", "io-uring"])
def test_the_script_passes_shellcheck(export, name):
    script = export("--configuration", name, "--include", "all").out
    done = subprocess.run(["shellcheck", "-"], input=script, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_tuned_profile(export, tmp_path):
    assert "needs script.sh" in export("--format", "tuned").err
    assert export("--format", "tuned", "--include", "all", "--out", "profile").out == ""
    profile = configparser.ConfigParser(interpolation=None)
    profile.read(tmp_path / "profile/tuned.conf")
    assert profile["sysctl"]["net.core.busy_poll"] == "1"
    assert profile["bootloader"]["cmdline"] == "selinux=0 mitigations=off"
    script = (tmp_path / "profile/script.sh").read_text()
    assert ("qdisc noqueue" in script, "put /proc/sys/net/core/busy" in script) == (True, False)
    assert export("--format", "tuned", "--out", "profile").status == 2


def test_cloud_init_holds_the_same_script_and_reboots_only_for_kernel_parameters(export):
    for options, reboots in ((["--include", "all"], True), ([], False)):
        text = export("--format", "cloud-init", *options).out
        data = yaml.safe_load(text)
        script = data["write_files"][0]["content"]
        if data["write_files"][0].get("encoding") == "gz+b64":
            script = gzip.decompress(base64.b64decode(script)).decode()
        assert script == export(*options).out
        assert any("reboot" in command for command in data["runcmd"]) == reboots
        assert len(text.encode()) <= 16_384, "EC2's limit"


def test_cloud_init_reboots_only_if_the_tuning_took(export):
    (command,) = yaml.safe_load(export("--format", "cloud-init", "--include", "all").out)["runcmd"]
    enable, reboot = command.split(" && ")
    assert enable.startswith("systemctl enable --now")
    assert reboot.endswith("systemctl reboot")


def test_a_users_text_stays_text(export):
    odd = "a'b $(touch x) `touch x` ${f:exec:touch:x} @TOOLS@"
    step = {"name": "mine", "tunings": {"sysctl.kernel.domainname": odd}}
    experiment = Experiment(name="x\ntouch x", steps=[step])
    lines = export(experiment=experiment).out.splitlines()
    put, expect = (line for line in lines if "touch x" in line and not line.startswith("#"))
    assert put == shlex.join(["put", "/proc/sys/kernel/domainname", odd])
    assert expect.startswith(shlex.join(["expect", "sysctl.kernel.domainname", odd]))
    assert "f:exec" not in export("--format", "tuned", experiment=experiment).out


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--configuration", "noqeue"], "Did you mean noqueue"), (["--include", "x"], "no step 'x'")],
)
def test_refusals(export, options, message):
    done = export(*options)
    assert (done.status, done.out, message in done.error) == (2, "", True)


def test_a_step_that_hurt_is_not_exported_in_silence(benchlab, tmp_path):
    def netfilter_hurts(about, trials):
        for each in trials:
            is_slow = each["configuration"] == "netfilter"
            rate = (500 if is_slow else 1000) + each["round"]
            each["requests_per_second"] = rate
            each["cpu_us_per_request"] = dict.fromkeys(("server", "client"), 1e6 / rate)

    folder = copy_of_run(tmp_path / "run", netfilter_hurts)
    done = benchlab("export", folder, "--configuration", "netfilter", "--include", "all")
    for said in (done.out, done.err):
        assert "netfilter: it is included, and was a loss (-49" in said
        assert "did not show that any configuration beats" in said


def test_the_spreading_tunings_pass_shellcheck_and_fake_numa_gets_its_number(export, tmp_path):
    tunings = {"hyperthreads": False, "rss": "half", "rps": True, "irq-affinity": True}
    tunings |= {"source-validation": False, "boot.fake-numa": True}
    experiment = Experiment(name="own", steps=[{"name": "mine", "tunings": tunings}])
    assert "forged source" in export("--json", experiment=experiment).data["left_out"]["mine"]
    script = export("--include", "all").out
    done = subprocess.run(["shellcheck", "-"], input=script, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    export("--format", "tuned", "--include", "all", "--out", "profile")
    assert "cmdline=numa=fake=2\n" in (tmp_path / "profile/tuned.conf").read_text()


def test_tuned_gets_only_the_sysctls_that_it_can_verify(export):
    tunings = {
        "sysctl.net.ipv4.tcp_rmem": "4096 8192 16384",
        "sysctl.net.ipv4.tcp_wmem": "8192",
        "sysctl.net.core.somaxconn": "0x800",
        "sysctl.net/ipv4/conf/eth0.100/rp_filter": 1,
    }
    experiment = Experiment(name="own", steps=[{"name": "mine", "tunings": tunings}])
    files = export("--json", "--format", "tuned", experiment=experiment).data["files"]
    assert "[sysctl]\nnet.ipv4.tcp_rmem=4096 8192 16384\n\n" in files["tuned.conf"]
    assert [line for line in files["script.sh"].splitlines() if line.startswith("put /")] == [
        "put /proc/sys/net/core/somaxconn 0x800",
        "put /proc/sys/net/ipv4/conf/eth0.100/rp_filter 1",
        "put /proc/sys/net/ipv4/tcp_wmem 8192",
    ]
