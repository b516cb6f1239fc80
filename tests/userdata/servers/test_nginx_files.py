"""The tls experiment in the local lab, with the real nginx."""

import dataclasses
import io
import json
import tarfile
import uuid
from pathlib import Path

import pytest

from benchlab.bundle import build_bundle
from benchlab.cli.results import publish
from benchlab.experiments import load_experiment
from benchlab.experiments.model import Load
from benchlab.labs import local
from benchlab.model.run import Invocation
from benchlab.runner.hosts import hold_hosts
from benchlab.runner.launch import measure, resolve
from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import line_of, lines_of, replies_to
from tests.benchlab.made_up import make_plan

pytestmark = pytest.mark.usefixtures("steady_machine")

TLS = load_experiment("tls").model_copy(update={"load": Load(connections=4)})
HAS_KTLS = Path("/proc/net/tls_stat").exists()
SECONDS = 0.5


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("a cache")))
        with local.open_lab(print) as opened:
            yield dataclasses.replace(opened, reply_timeout_seconds=30)


def sh(host, script):
    done = host.run(["sh", "-ec", script], timeout=60)
    assert done.status == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.full
def test_it_runs_to_a_report_and_the_key_stays_on_the_server(lab, tmp_path, capsys):
    folder = RunFolder(tmp_path)

    measure(lab, make_plan(TLS, rounds=1, duration=SECONDS), folder, Invocation(), print)
    publish(folder, as_json=False)

    steps = json.loads((tmp_path / "summary.json").read_text())["steps"]
    lacking = {step["name"] for step in steps if step["verdict"] == "not-applied"}
    assert lacking >= {"cold", "cold-tls", "cold-ktls", "fake-numa", "early-reclaim"}
    assert ("ktls" in lacking, "tls" in lacking) == (not HAS_KTLS, False)
    for trial in lines_of(folder.read()):
        counters = trial["counters"]["server"]
        assert trial["reasons"] == []
        assert min(trial["gbps"], counters["copy_gbps"]) > 0
        assert 0 < counters["content_bytes"] <= 256 << 20 < counters["cache_bytes"]

    key = f"{lab.home}/files/tls/key.pem"
    assert sh(lab.server, f"stat -c '%U %a' {key} $(dirname {key})") == "nobody 400\nnobody 700"
    # The first line is much the same in every key.
    secret = lab.server.get(key).decode().splitlines()[2]
    search = f"grep -RlF -e '{secret}' {lab.home} || true"
    assert (sh(lab.server, search), sh(lab.client, search)) == (key, "")
    with tarfile.open(fileobj=io.BytesIO(build_bundle().content)) as bundle:
        outside = [bundle.extractfile(each).read() for each in bundle if each.isfile()]
    outside += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    outside += [text.encode() for text in capsys.readouterr()]
    assert not [each for each in outside if secret.encode() in each or b"PRIVATE KEY" in each]


def test_the_cipher_is_the_stated_one_and_a_wrong_byte_makes_a_trial_invalid(lab):
    with hold_hosts(lab, uuid.uuid4().hex, SECONDS, print) as hosts:
        plan = resolve(hosts, make_plan(TLS, steps=["tls"]))
        tls = replies_to(hosts, plan, plan.variants[-1], SECONDS)["client"].load.tls
        answer = "curl -sko /dev/null -w '%{http_code}' --path-as-is"
        for path in ("/../tls/key.pem", "/tls/key.pem"):
            assert sh(lab.client, f"{answer} https://{lab.server_address}:8080{path}") >= "400"

        file = f"{lab.home}/files/root/memory/0"
        sh(lab.server, f"printf damaged | dd of={file} bs=1 seek=5000 conv=notrunc")
        bad = line_of(hosts, plan, plan.variants[-1], SECONDS)
        sh(lab.server, f"rm -r {lab.home}/files/root")
        mended = line_of(hosts, plan, plan.variants[0], SECONDS)

    assert tls == {
        "version": "TLSv1.3",
        "cipher": "TLS_AES_128_GCM_SHA256",
    }
    assert (bad["valid"], mended["valid"]) == (False, True)
    assert "bytes 0-99999 of /memory/0 have the SHA-256" in bad["reasons"][0]
