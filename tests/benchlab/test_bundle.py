import io
import json
import shutil
import tarfile

from benchlab import bundle
from benchlab.paths import USERDATA


def test_only_the_sources_decide_the_bytes(tmp_path, monkeypatch):
    original = bundle.build_bundle()
    copy = shutil.copytree(USERDATA, tmp_path / "userdata", copy_function=shutil.copyfile)
    monkeypatch.setattr(bundle, "USERDATA", copy)
    (copy / "agent/stray.pyc").write_text("left by a tool")

    assert bundle.build_bundle().sha256 == original.sha256

    (copy / "native/twrk/main.c").write_text("changed")
    assert bundle.build_bundle().sha256 != original.sha256


def test_carries_the_sets_with_each_options_default_first():
    with tarfile.open(fileobj=io.BytesIO(bundle.build_bundle().content)) as archive:
        configurations = json.load(archive.extractfile("catalog.json"))["configurations"]

    assert configurations["stock"]["tunings"] == {}
    assert list(configurations["stock"]["server"]["recipe"]["options"]["engine"]) == [
        "epoll",
        "uring",
    ]
    extreme, unsafe = (configurations[name]["tunings"] for name in ("extreme", "unsafe"))
    assert (extreme["adaptive-rx"], unsafe["adaptive-rx"]) == (True, False)
    assert "rx-usecs" not in extreme
