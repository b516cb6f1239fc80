"""nginx and a client, with a switch between them that can lose packets as a wire would."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.link import snmp_counter
from benchlab.labs.local import MAKE_BRIDGE, NETWORK, SERVER_ADDRESS
from benchlab.labs.namespace import Namespace, open_namespace
from tests.userdata.native.programs import WAIT_SECONDS, run, succeed, wait_until

WORKERS, BODY, PORT = 2, "x" * 610, 8080
URL = f"http://{SERVER_ADDRESS}:{PORT}"
QUEUES = f"numtxqueues {WORKERS} numrxqueues {WORKERS}"
LOSE = """nft -f - <<END
table netdev loss {{
    chain from_{end} {{
        type filter hook ingress device {end} priority 0
        ip protocol tcp numgen random mod 100 < {percent} counter drop
    }}
}}
END"""


@dataclass
class Nginx:
    process: subprocess.Popen
    said: str = ""
    status: dict | None = None

    def workers(self):
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@dataclass
class Site:
    folder: Path
    server: Namespace
    switch: Namespace
    client: Namespace

    @property
    def as_client(self):
        return self.client.enter([], network_only=True)

    def curl(self, *options):
        curl = ["curl", "-q", "--no-progress-meter", "--noproxy", "*", "-m", WAIT_SECONDS]
        return run(*self.as_client, *curl, *options)

    def lose(self, percent):
        for end in ("server", "client"):
            self.switch.run(LOSE.format(end=end, percent=percent))

    def lost(self):
        rules = succeed(*self.switch.enter(["nft", "list", "ruleset"], network_only=True))
        return list(map(int, re.findall(r"counter packets (\d+)", rules)))

    def configure(self, old, new):
        path = self.folder / "nginx.conf"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def command(self, back_end, workers=WORKERS, pin="off", **settings):
        if back_end == "dpdk":
            self.server.run("ip address flush lab0")
        status = self.folder / "status.json"
        status.unlink(missing_ok=True)
        settings = {"ADDRESS": SERVER_ADDRESS, "DEVICE": "lab0", "STATUS": status} | settings
        environment = [f"BYPASS_{key}={value}" for key, value in settings.items()]
        script = ["sh", self.folder / "start.sh", PORT, workers, back_end, len(BODY), pin]
        argv = list(map(str, ["env", *environment, *script]))
        return self.server.enter(argv, network_only=True)

    @contextmanager
    def serving(self, back_end, *, quiet=True):
        """Afterwards it has the library's counters. The kernel must have seen no TCP."""
        status, log = self.folder / "status.json", self.folder / "log"
        with (
            log.open("w") as output,
            subprocess.Popen(self.command(back_end), stdout=output, stderr=output) as process,
        ):
            try:
                wait_until(lambda: status.exists() or process.poll() is not None)
                assert process.poll() is None, log.read_text()
                nginx = Nginx(process)
                yield nginx
                assert snmp_counter(self.server, "Tcp", "InSegs") == 0
                process.terminate()
                process.wait(WAIT_SECONDS)
            finally:
                process.kill()
        nginx.said, nginx.status = log.read_text(), json.loads(status.read_text())
        assert not (quiet and nginx.said), nginx.said


@contextmanager
def open_site(built, folder):
    shutil.copytree(built, folder)
    with open_namespace() as server, open_namespace() as switch, open_namespace() as client:
        switch.run(MAKE_BRIDGE)
        for number, (name, end) in enumerate({"server": server, "client": client}.items(), 1):
            switch.run(
                f"ip link add {name} {QUEUES} type veth peer name lab0 {QUEUES} netns {end.pid}\n"
                f"ip link set {name} master switch up",
                network_only=True,
            )
            end.run(f"ip address add {NETWORK}.{number}/24 dev lab0; ip link set lab0 up")
        # A veth takes the sender's queue, and a sender would pick another after a timeout.
        client.run("echo 0 >/proc/sys/net/core/txrehash")
        yield Site(folder, server, switch, client)
