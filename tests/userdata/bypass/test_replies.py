"""Two workers of the distribution's nginx on each back end, under three clients."""

import hashlib
import re

import pytest

from bench.link import snmp_counter
from tests.userdata.bypass.site import BODY, URL, WORKERS
from tests.userdata.native.programs import NO_ERRORS, succeed, twrk

CLOSE = ["-H", "Connection: close"]
# wrk gives up on a slow reply and goes on, so its timeout must outlast several retransmissions.
LOAD = ["-t", 2, "-c", 64, "-d", "1s", "--timeout", "30s"]
CHECK = f"""
response = function(status, headers, body)
    if status ~= 200 or body ~= "{BODY}" then os.exit(3) end
end
"""


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def wrk(site, *options):
    """Its count of replies, each of which it compared with the body."""
    (site.folder / "check.lua").write_text(CHECK)
    said = succeed(*site.as_client, "wrk", *LOAD, "-s", site.folder / "check.lua", *options, URL)
    assert "Socket errors" not in said
    return int(re.search(r"(\d+) requests in", said)[1])


@pytest.mark.parametrize("percent", [0, 1], ids=["whole", "lossy"])
@pytest.mark.parametrize("headers", [[], CLOSE], ids=["kept", "churn"])
def test_every_client_gets_correct_replies(site, native_build, back_end, headers, percent):
    site.lose(percent)
    with site.serving(back_end) as nginx:
        assert site.curl(*headers, f"{URL}/[1-50]").stdout == BODY * 50
        by_wrk = wrk(site, *headers)
        report = twrk(native_build, *LOAD, *headers, URL, prefix=site.as_client)

    assert report["errors"] == NO_ERRORS
    assert min(by_wrk, report["requests"]) > 64
    assert report["bytes"] / report["requests"] > len(BODY)
    counters = nginx.status["counters"]
    assert len(counters["queue_packets"]) == WORKERS
    assert min(counters["queue_packets"]) > 64
    if headers:
        assert counters["accepted"] >= 50 + by_wrk + report["requests"]
    else:
        assert counters["accepted"] <= snmp_counter(site.client, "Tcp", "ActiveOpens") <= 132
    assert [count > 0 for count in site.lost()] == [percent > 0] * 2


@pytest.mark.parametrize("percent", [0, 1], ids=["whole", "lossy"])
def test_a_large_file_arrives_with_its_checksum(site, back_end, percent, tmp_path):
    site.lose(percent)
    with site.serving(back_end):
        done = site.curl("--parallel", "-o", tmp_path / "copy#1", f"{URL}/files/large?[1-4]")

    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(digest, tmp_path.glob("copy*"))) == [digest(site.folder / "www/large")] * 4
    assert (sum(site.lost()) > 0) == (percent > 0)


def test_a_reader_that_stops_for_a_while_gets_the_rest(site, back_end, tmp_path):
    site.client.run("echo 4096 8192 8192 >/proc/sys/net/ipv4/tcp_rmem")
    fetch = f"curl -qsS --noproxy '*' -m 60 {URL}/files/large | {{ sleep 1; cat; }} >$0"
    with site.serving(back_end):
        succeed(*site.as_client, "sh", "-c", fetch, tmp_path / "copy")

    assert digest(tmp_path / "copy") == digest(site.folder / "www/large")
    assert snmp_counter(site.client, "TcpExt", "TCPToZeroWindowAdv") > 0


def test_a_thousand_connections_are_served(site, native_build, back_end):
    with site.serving(back_end) as nginx:
        report = twrk(native_build, *LOAD, "-c", 1000, URL, prefix=site.as_client)

    assert report["errors"] == NO_ERRORS
    # twrk opens one more, first, to see that the server is there.
    assert nginx.status["counters"]["accepted"] == 1001
