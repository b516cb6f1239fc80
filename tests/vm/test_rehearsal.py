"""Two guests boot the template's user data. Each test but the last leaves them as they booted."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count

import pytest

from benchlab.analysis.summary import Summary
from benchlab.aws.names import HOST_GRACE_SECONDS
from benchlab.designs import design_of
from benchlab.designs.ladder import Ladder
from benchlab.designs.schedule import ScheduledTrial
from benchlab.errors import BenchlabError
from benchlab.experiments import Change, load_experiment
from benchlab.export.selection import select
from benchlab.export.shell import shell_files
from benchlab.labs.vm.addresses import GUEST_ADDRESSES
from benchlab.labs.vm.cloud import Cloud
from benchlab.labs.vm.guest import Guest
from benchlab.labs.vm.lab import lab_of
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.readiness import wait_until_ready
from benchlab.lifecycle.round_trip import round_trip_us
from benchlab.lifecycle.status import tuning_in_force
from benchlab.model.run import Invocation
from benchlab.runner.launch import measure, resolve
from benchlab.runner.method import with_method
from benchlab.runner.play import play
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import lines_of
from tests.benchlab.made_up import make_plan
from tests.stacks.synthesis import synthesize
from tests.vm import deployed, expiry, file_server, placement, slices, ssm_package
from tests.vm.expected import APPLICATION_STEP, CLIENT, EXTREME, STOCK, UNSAFE
from tests.vm.guests import as_user, attempt, boot_count, booted_at, reboot, sh, wait_for_startup
from tests.vm.readback import FIND_NIC, assert_tuned, read_server
from tests.vm.runs import assert_measured

pytestmark = pytest.mark.vm

PUBLISHED_TEST = """
twrk -t 16 -c 256 -D 2 -d 10 --latency --pin-cpus http://server.tfb:8080/json
-H 'Host: server.tfb'
-H 'Accept: application/json,text/html;q=0.9,application/xhtml+xml;q=0.9,application/xml;q=0.8,*/*;q=0.7'
-H 'Connection: keep-alive'
"""  # noqa: E501
IDLE_UNIT = b"[Service]\nExecStart=/bin/sleep infinity\n"
# Far enough off for the slowest machine. The last test moves the guests' clocks to it.
DEADLINE = int(time.time()) + 12 * 3600
LADDER = ["mitigations", "locality", "noqueue"]
NOTE_NODES = b"""[Service]
ExecStart=sh -c 'cat /sys/devices/system/node/online >>/root/nodes'
"""


@dataclass(frozen=True)
class Pair:
    cloud: Cloud
    server: Guest
    client: Guest

    def __iter__(self):
        return iter((self.server, self.client))


@pytest.fixture(scope="module")
def pair():
    stack = synthesize(os="debian")
    server_data, client_data = (deployed.user_data_of(stack, role) for role in ("server", "client"))
    with open_launcher(print) as site:
        site.cloud.objects[deployed.bundle_path(server_data)] = stack.bundle.read_bytes()
        site.cloud.downloads[ssm_package.PATH] = ssm_package.build()
        site.cloud.deadlines = dict.fromkeys(GUEST_ADDRESSES.values(), expiry.tag(DEADLINE))
        with (
            site.launch("server", server_data) as server,
            site.launch("client", client_data) as client,
        ):
            wait_until_ready(site.cloud, [server, client], print)
            for guest in (server, client):
                wait_for_startup(guest)
            yield Pair(site.cloud, server, client)


@pytest.fixture(autouse=True)
def _consoles(pair):
    """Shown with a failure, since a guest that has crashed can say why nowhere else."""
    yield
    for guest in pair:
        print(f"{guest.role} (QEMU's status: {guest.process.poll()})\n{guest.console()[-6000:]}")


def assert_client_is_served(pair):
    reply = sh(pair.client, "curl --silent --show-error --fail http://server.tfb:8080/json")
    assert reply == '{"message":"Hello, World!"}'


def statuses(outcomes):
    return {each["name"]: each["status"] for each in outcomes}


def tune(guest, name):
    return statuses(json.loads(sh(guest, f"benchlab-host tune {name} --json")))


def test_each_host_reboots_once_and_then_signals_once(pair):
    for guest in pair:
        (signal,) = pair.cloud.signals_to(guest.role)
        assert signal.status == "SUCCESS"
        assert boot_count(guest) == 2
        assert signal.time > booted_at(guest)
        assert sh(guest, "systemctl is-system-running") == "running"


def test_both_hosts_boot_with_mitigations_off(pair):
    spectre = "cat /sys/devices/system/cpu/vulnerabilities/spectre_v1"
    for guest in pair:
        assert sh(guest, "cat /proc/cmdline").split().count("mitigations=off") == 1
        assert sh(guest, spectre).startswith("Vulnerable")


def test_each_tuning_reads_back(pair):
    assert_tuned(pair.server, EXTREME)
    assert_tuned(pair.client, CLIENT)


def test_the_server_runs_under_systemd_and_not_as_root(pair):
    server = read_server(pair.server)
    assert server["command"].startswith("/opt/benchlab/bin/tserve ")
    assert "--engine epoll" in server["command"]
    assert "0" not in server["Uid"].split()
    assert int(server["CapEff"], 16) == 0
    assert server["Seccomp"] == "0"
    assert_client_is_served(pair)


def test_the_ssm_agent_is_installed_and_running(pair):
    for guest in pair:
        assert sh(guest, "systemctl is-active amazon-ssm-agent") == "active"


def test_no_host_updates_itself(pair):
    for guest in pair:
        timers = sh(guest, "systemctl list-units --type=timer --state=active")
        assert "benchlab-expiry" in timers
        assert "apt-daily" not in timers


def test_a_packaged_tool_is_installed_and_a_missing_one_is_named(pair):
    for guest in pair:
        sh(guest, "htop --version && perf --version && tc -V")
        assert "Unpacking htop" in sh(guest, "cat /var/log/apt/term.log")
        assert re.search(r"^Not available here: .*sockperf", as_user(guest, "true").stdout, re.M)


def test_the_console_gets_only_a_line_for_each_stage(pair):
    for guest in pair:
        console = guest.console()
        assert re.findall(r"benchlab: (.*?)\s*$", console, re.M)[:8] == [
            *("expiry", "boot-unit", "fetch", "ssm-agent", "packages", "build", "tune", "reboot")
        ]
        assert "gcc " in sh(guest, "cat /var/log/benchlab.log")
        assert not re.findall(r"gcc |make\b|Unpacking|Reading package|sysctl\.", console)


def test_the_banners_twrk_line_works_as_pasted(pair):
    assert "Tuning in force: extreme" in as_user(pair.server, "true").stdout
    banner = as_user(pair.client, "true").stdout
    line = re.search(r"^twrk (?:.*\\\n)*.*", banner, re.M)[0]
    assert line.replace("\\\n", "").split() == PUBLISHED_TEST.split()

    done = as_user(pair.client, line)

    assert done.status == 0, done.stderr
    assert int(re.search(r"(\d+) requests in", done.stdout)[1]) > 0
    assert not re.findall(r"Socket errors.*|Non-2xx.*", done.stdout)


def test_status_reads_back_for_root_and_for_an_ordinary_user(pair):
    status = json.loads(sh(pair.server, "benchlab-host status --json"))
    found = statuses(status["tunings"])
    assert (status["role"], status["configuration"]) == ("server", "extreme")
    assert str(status["server_pid"]) == read_server(pair.server)["Pid"]
    # virtio has no interrupt moderation, and Debian does not run SELinux.
    unsupported = {name for name, word in found.items() if word != "in-force"}
    assert unsupported <= {"adaptive-rx", "rx-usecs", "tx-usecs", "boot.selinux"}
    for command in ("benchlab-host status", "sudo benchlab-host status"):
        done = as_user(pair.server, command)
        assert done.status == 0, done.stderr
        assert re.search(r"boot\.mitigations +in-force", done.stdout)


def test_status_notices_a_change_made_behind_its_back(pair):
    sh(pair.server, "sysctl net.core.busy_poll=7")
    status = json.loads(sh(pair.server, "benchlab-host status --json"))
    name, differs = tuning_in_force(pair.server.host, timeout=600)
    sh(pair.server, "sysctl net.core.busy_poll=1")
    assert name == "extreme"
    assert "sysctl.net.core.busy_poll" in differs
    assert statuses(status["tunings"])["sysctl.net.core.busy_poll"] == "differs"


def test_tune_refuses_an_unknown_name_and_the_client(pair):
    unknown = attempt(pair.server, "benchlab-host tune extrem")
    assert (unknown.status, "extreme" in unknown.stderr) == (2, True)
    assert attempt(pair.client, "benchlab-host tune extreme").status == 2


def test_tune_moves_between_stock_a_step_and_unsafe(pair):
    server = pair.server
    try:
        assert tune(server, "stock")["boot.mitigations"] == "needs-reboot"
        assert_tuned(server, STOCK)
        assert_client_is_served(pair)

        done = as_user(server, "sudo benchlab-host tune application")
        assert done.status == 0, done.stderr
        assert_tuned(server, APPLICATION_STEP)
        assert read_server(server)["Seccomp"] == "2"
        assert_client_is_served(pair)

        server.host.put("/run/systemd/system/cron.service", IDLE_UNIT)
        sh(server, "systemctl start cron")
        tune(server, "unsafe")
        assert_tuned(server, UNSAFE)
        assert attempt(server, "systemctl is-active cron").status != 0
        sh(server, "systemctl is-active amazon-ssm-agent ssh systemd-networkd")
        assert_client_is_served(pair)

        again = tune(server, "unsafe")
        changed = {name for name, word in again.items() if word not in ("already", "unsupported")}
        assert {name for name in changed if not name.startswith("server.")} == set()
        assert_tuned(server, UNSAFE)
    finally:
        done = as_user(server, "benchlab-host tune extreme")
    assert done.status == 0, done.stdout + done.stderr
    assert_tuned(server, EXTREME)
    sh(server, "systemctl is-active cron")


def test_the_round_trip_is_measured(pair):
    assert round_trip_us(lab_of(pair.server, pair.client)) > 0


def test_the_tuning_survives_another_reboot_with_no_second_signal(pair):
    # From here on the server has only its disk to tell it the deadline.
    pair.cloud.deadlines[pair.server.address] = None
    reboot(*pair)

    assert_tuned(pair.server, EXTREME)
    assert_tuned(pair.client, CLIENT)
    assert "mitigations=off" in sh(pair.server, "cat /proc/cmdline").split()
    assert_client_is_served(pair)
    for guest in pair:
        assert sh(guest, "systemctl is-active benchlab-boot") == "active"
        assert len(pair.cloud.signals_to(guest.role)) == 1


class FakeNumaInTheBaseline(Ladder):
    """The baseline needs a reboot anyway, and a step of its own would need another."""

    name = "fake-numa"

    def part(self, recipe, host):
        part, fake = super().part(recipe, host), Change(tunings={"boot.fake-numa": True})
        variants = [
            each if each.boot_parameters else each.then(each.name, [fake], each.description)
            for each in part.variants
        ]
        return replace(part, variants=variants)


@pytest.fixture(scope="module")
def ladder(pair, tmp_path_factory):
    """A short run: its folder, and the hosts' boots and the server's command from before it."""
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    plan = make_plan(
        load_experiment("http"), "stock", rounds=1, duration=2, steps=LADDER, slices=True
    )
    # The order that starts with the parameters that the server has booted into.
    seeds = (plan.model_copy(update={"seed": seed}) for seed in count())
    plan = next(
        each for each in seeds if design_of(each).batches()[0].trials[0].variant.boot_parameters
    )
    before = boot_count(pair.server), boot_count(pair.client), read_server(pair.server)["command"]
    pair.server.host.put("/etc/systemd/system/note-nodes.service", NOTE_NODES)
    sh(pair.server, "ln -sf ../note-nodes.service /etc/systemd/system/multi-user.target.wants")
    plan = plan.having(design=FakeNumaInTheBaseline.name)
    measure(lab_of(pair.server, pair.client), plan, folder, Invocation(), print)
    return folder, *before


def test_a_ladder_crosses_a_reboot_and_leaves_the_hosts_as_they_were(pair, ladder):
    folder, boots, client_boots, command = ladder

    assert_measured(folder.path, "vm")
    run = folder.read()
    # Only the guests' slowness may rule slices out, and not the parameters that they booted with.
    assert "answers so slowly" in (run.manifest.whole_trials or "answers so slowly")
    open_holes = {
        trial["configuration"]: trial["counters"]["server"]["cpu_vulnerabilities"]
        for trial in lines_of(run)
    }
    assert open_holes["baseline"] == open_holes["control"] < open_holes["mitigations"]
    assert run.profiles.keys() == {"baseline", *LADDER}
    assert re.search(r"^tserve;.*tcp_sendmsg_\[k\]", run.profiles["noqueue"], re.M)
    assert (boot_count(pair.server), boot_count(pair.client)) == (boots + 2, client_boots)
    for trial in lines_of(run):
        assert placement.main_cpus(trial["interrupts"]["client"]) == placement.PINNED
        if trial["configuration"] == "noqueue":
            assert placement.main_cpus(trial["interrupts"]["server"]) == placement.PINNED
            assert trial["counters"]["server"]["transmit_drops_per_second"] == 0
    assert "mitigations=off" in sh(pair.server, "cat /proc/cmdline").split()
    assert_tuned(pair.server, EXTREME)
    assert_tuned(pair.client, CLIENT)
    assert read_server(pair.server)["command"] == command
    assert "Tuning in force: extreme\n" in sh(pair.server, "benchlab-host status")
    assert_client_is_served(pair)
    assert len(pair.cloud.signals) == 2


def test_fake_numa_reads_back_after_a_reboot_and_is_gone_after_the_next(pair, ladder):
    assert sh(pair.server, "cat /root/nodes").split() == ["0-1", "0"]


@pytest.mark.full
def test_interrupts_really_move_between_pinned_and_unpinned_trials_in_both_orders(pair):
    tune(pair.server, "mitigations")  # No pinning, and the kernel parameters that it has booted.
    try:
        placement.cross_over(pair.server, pair.client)
        with placement.trials(pair) as play:
            trials = [play(name) for name in ("baseline", "locality", "baseline", "locality")]
    finally:
        sh(pair.server, "systemctl start irqbalance")
        tune(pair.server, "extreme")

    print([trial["interrupts"] for trial in trials])
    assert [trial["reasons"] for trial in trials] == [[]] * 4
    found = [placement.main_cpus(trial["interrupts"]["server"]) for trial in trials]
    assert found == [placement.CROSSED, placement.PINNED] * 2


@pytest.mark.full
def test_servers_and_live_tunings_alternate_in_slices(pair, tmp_path):
    measure(lab_of(*pair), slices.plan(3), folder := RunFolder(tmp_path), Invocation(), print)

    run = folder.read()
    assert (run.manifest.whole_trials, run.manifest.slicing.most_at_once >= 4) == (None, True)
    assert_measured(tmp_path, "vm")
    assert sh(pair.server, f"{slices.STOPPED}; {slices.EXTRA_SERVERS}") == ""
    assert_tuned(pair.server, EXTREME)
    assert_client_is_served(pair)


@pytest.mark.full
def test_an_agent_that_is_killed_during_slices_leaves_no_stopped_server(pair):
    kill = f"""
        until [ -n "$({slices.STOPPED})" ]; do sleep 1; done
        kill -9 $(pgrep -f '^python3 -m agent .* call slices')
    """
    with file_server.held(pair) as hosts, ThreadPoolExecutor() as pool:
        plan = with_method(resolve(hosts, slices.plan(60)), hosts.lab)
        playing = pool.submit(play, hosts, plan, [ScheduledTrial(1, v) for v in plan.variants])
        sh(pair.server, kill)
        assert isinstance(playing.exception(), BenchlabError)
        sh(
            pair.server,
            f'while [ -n "$({slices.STOPPED}; {slices.EXTRA_SERVERS})" ]; do sleep 1; done',
        )
    assert_tuned(pair.server, EXTREME)
    assert_client_is_served(pair)


@pytest.mark.full
def test_ktls_is_proven_by_its_counters_and_its_fallback_is_caught(pair):
    server = pair.server
    with file_server.trials(pair, ["tls", "ktls"], as_booted={"boot.mitigations": "off"}) as play:
        in_user_space, before = play("tls"), file_server.kernel_sessions(server)
        in_the_kernel, after = play("ktls"), file_server.kernel_sessions(server)
        with file_server.cbc_cipher(server):
            fallen_back = play("ktls")

    assert in_user_space["reasons"] == in_the_kernel["reasons"] == []
    assert in_user_space["counters"]["server"]["ktls_sessions"] == 0
    sessions = in_the_kernel["counters"]["server"]["ktls_sessions"]
    assert file_server.CONNECTIONS <= sessions <= after - before

    # Nothing else gives it away: the content was right, and the load had no errors.
    (reason,) = fallen_back["reasons"]
    assert reason.startswith("kTLS fell back")
    assert not fallen_back["valid"]
    assert fallen_back["gbps"] > 0
    assert file_server.kernel_sessions(server) == after
    assert_client_is_served(pair)


def test_the_exported_script_gives_a_stock_host_what_was_measured_and_undoes_it(pair, ladder):
    server = pair.server
    selection = select(Summary(ladder[0].read()), "noqueue", ["all"])
    server.host.put("/root/tune.sh", shell_files(selection)["tune.sh"].encode())
    measured = ("next boot", "irqbalance", "interrupt CPUs", "qdiscs", "net.core.default_qdisc")
    measured += ("byte limits",)
    try:
        tune(server, "stock")
        # virtio starts with the XPS that the step wants.
        sh(server, f"{FIND_NIC}; echo 3 >/sys/class/net/$nic/queues/tx-0/xps_cpus")

        assert "needs a reboot" in sh(server, "sh /root/tune.sh && sh /root/tune.sh apply")
        assert_tuned(server, STOCK | {name: EXTREME[name] for name in measured})

        sh(server, "sh /root/tune.sh undo; test ! -e /var/lib/benchlab-export")
        assert_tuned(server, STOCK | {"XPS masks": "3 2"})
    finally:
        tune(server, "extreme")


@pytest.mark.full
def test_a_flame_graph_by_hand(pair):
    load = "twrk -c 16 -d 90 --timeout 30s http://server.tfb:8080/json"
    sh(pair.client, f"systemd-run --unit load {load}")
    done = as_user(pair.server, "benchlab-host flame --seconds 3")
    sh(pair.client, "systemctl stop load || true")
    assert done.status == 0, done.stderr
    assert "tcp_" in sh(pair.server, "cat /home/debian/flame.folded")
    assert 'class="flame"' in sh(pair.server, "cat /home/debian/flame.html")


def test_a_host_warns_and_then_powers_off_unless_it_was_extended(pair):
    server, client = pair
    for guest in pair:
        assert expiry.kept_deadline(guest) == str(DEADLINE)
    assert "This lab is deleted at" in as_user(client, "true").stdout
    assert pair.cloud.deadlines[server.address] is None
    assert boot_count(server) > 2
    tune(server, "unsafe")

    expiry.open_terminal(client)
    expiry.check_at(client, DEADLINE - 15 * 60)
    assert expiry.terminal_text(client) == ""
    for minutes in (10, 5):
        expiry.check_at(client, DEADLINE - minutes * 60)
    at = time.strftime("%H:%M", time.gmtime(DEADLINE))
    assert expiry.terminal_text(client).count(f"this lab is deleted at {at} UTC") == 1
    assert expiry.terminal_text(client).endswith("extend 30m -c name=benchlab --region us-east-2")

    pair.cloud.deadlines[client.address] = "tomorrow; touch /root/ran"
    expiry.check_at(client, DEADLINE)
    assert expiry.kept_deadline(client) == str(DEADLINE)
    assert attempt(client, "test -e /root/ran").status != 0

    pair.cloud.deadlines[client.address] = expiry.tag(DEADLINE + 3600)
    expiry.check_at(server, DEADLINE + 60)
    for guest in pair:
        expiry.set_clock(guest, DEADLINE + HOST_GRACE_SECONDS)
    expiry.assert_powers_off(server)
    expiry.check_at(client, DEADLINE + HOST_GRACE_SECONDS + 60)
    assert expiry.kept_deadline(client) == str(DEADLINE + 3600)

    pair.cloud.deadlines[client.address] = "none"
    expiry.check_at(client, DEADLINE + 7200)
    assert expiry.kept_deadline(client) == "none"
