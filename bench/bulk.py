"""The parts that compare the client's CPU for each byte of large replies."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import programs
from bench.builds import NGINX
from bench.comparison import CONTROL, Comparison
from bench.figures import Section
from bench.link import Link, Traffic, open_link
from bench.pair import TurnTaker, wait_until
from bench.process import Process, Program, start
from bench.rig import Rig
from bench.turns import alternate
from bench.workload import PORT
from benchlab.errors import BenchlabError
from benchlab.labs.local import SERVER_ADDRESS
from benchlab.system_packages import require

MIB = 2**20
FILE_SIZE = MIB
CONNECTIONS = 64
CIPHER = "TLS_AES_128_GCM_SHA256"
CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr warn;
events {{ worker_connections {room}; }}
http {{
    access_log off;
    keepalive_requests 2000000000;
    keepalive_timeout 1h;
    sendfile on;
    gzip_static on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen {port} {ssl};
        root .;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        ssl_protocols TLSv1.3;
        ssl_conf_command Ciphersuites {cipher};
    }}
}}
"""


def unread_bytes(net_tcp: str) -> int:
    """What waits in the receive queues of a namespace's sockets."""
    return sum(int(line.split()[4].split(":")[1], 16) for line in net_tcp.splitlines()[1:])


@dataclass(frozen=True)
class Download(TurnTaker):
    link: Link
    server: Process
    client: Process

    def traffic(self) -> Traffic:
        """Less what the client has yet to read, which can be a good part of a slice."""
        carried = self.link.traffic()
        unread = unread_bytes(Path(f"/proc/{self.link.client.pid}/net/tcp").read_text())
        return replace(carried, payload_to_client=carried.payload_to_client - unread)

    def answered(self, moved: Traffic) -> float:
        return moved.payload_to_client / MIB


@contextmanager
def open_download(nginx: Program, program: Program, cpu: int) -> Iterator[Download]:
    with open_link() as link, start(nginx, link.server, cpu) as server:
        wait_until(link.is_listening, "nginx to listen", server)
        with start(program, link.client, cpu) as client:
            pair = Download(link, server, client)
            warm = 2 * CONNECTIONS * FILE_SIZE
            pair.wait_until(lambda: link.traffic().payload_to_client > warm, "warm up")
            pair.pause()
            pair.check_placement(cpu)
            connections = link.connections_ever()
            yield pair
            if (link.connections_ever(), link.connections_open()) != (connections, CONNECTIONS):
                raise BenchlabError(f"{pair.name} did not keep its connections.")
            pair.finish()


def file_server(scratch: Path, scheme: str) -> Program:
    """It offers one version and one cipher, so that every client has the same work."""
    require({NGINX: "nginx-light", "openssl": "openssl"})
    (scratch / "file").write_bytes(os.urandom(FILE_SIZE))
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    openssl = ["openssl", "req", "-x509", *key, "-subj", "/CN=bench", "-out", "certificate.pem"]
    if (made := subprocess.run(openssl, cwd=scratch, capture_output=True, text=True)).returncode:
        raise BenchlabError(f"Could not make a certificate: {made.stderr.strip()}")
    ssl = "ssl" if scheme == "https" else ""
    (scratch / "bulk.conf").write_text(
        CONFIGURATION.format(room=2 * CONNECTIONS + 16, port=PORT, ssl=ssl, cipher=CIPHER)
    )
    usual = programs.nginx(scratch)
    return replace(usual, argv=[*usual.argv[:-1], str(scratch / "bulk.conf")])


def _compare(rig: Rig, scheme: str, title: str) -> Section:
    require({"wrk": "wrk"})
    nginx = file_server(rig.scratch, scheme)
    load = ["-t", "1", "-c", str(CONNECTIONS), "-d", "1h", "--timeout", "30s"]
    load.append(f"{scheme}://{SERVER_ADDRESS}:{PORT}/file")
    ours = {
        f"twrk {name}": Program(
            f"twrk {name}",
            [str(rig.native.folder / "twrk"), "--engine", engine, *load],
            f"{programs.REPORTED_ERRORS}|{programs.FELL_BACK}",
        )
        for engine, name in programs.ENGINES.items()
    }
    wrk = Program("wrk", ["wrk", *load], programs.REPORTED_ERRORS)
    clients = {**ours, "wrk": wrk, CONTROL: wrk}
    openers = {name: partial(open_download, nginx, each, rig.cpu) for name, each in clients.items()}
    repeats = [alternate(openers, rig.slices) for _ in rig.each_repeat(f"bulk-{scheme}")]
    result = Comparison("client", repeats, {})
    return result.section(
        f"{title}: {FILE_SIZE / MIB:g} MiB from nginx, {CONNECTIONS} connections",
        [
            *(result.ratio(name, "wrk", least=1) for name in ours),
            result.control("wrk"),
            *(replace(result.rate(name), measure="MiB per CPU-second") for name in (*ours, "wrk")),
        ],
    )


def http(rig: Rig) -> Section:
    return _compare(rig, "http", "Large bodies")


def https(rig: Rig) -> Section:
    return _compare(rig, "https", f"Large bodies over {CIPHER}")
