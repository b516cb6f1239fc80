from dataclasses import replace

import pytest

from benchlab.errors import BenchlabError
from benchlab.labs.vm import image
from benchlab.labs.vm.recipe import DEFAULT
from benchlab.labs.vm.tools import run_tool


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The recipes that were built, with a stand-in for the slow part."""
    built = []

    def build(recipe, into):
        built.append(recipe)
        into.disk.write_text("disk")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(image, "build_image", build)
    return built


def test_an_image_is_built_once_for_each_recipe(builds):
    other = replace(DEFAULT, offered=("htop",))
    first, again, second = (image.cached_image(each, print) for each in (DEFAULT, DEFAULT, other))
    assert builds == [DEFAULT, other]
    assert first == again != second
    assert first.disk.read_text() == "disk"


def test_an_interrupted_build_leaves_no_image(builds, monkeypatch, tmp_path):
    def interrupted(recipe, into):
        into.disk.write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(image, "build_image", interrupted)
        with pytest.raises(KeyboardInterrupt):
            image.cached_image(DEFAULT, print)
    assert list(tmp_path.rglob("disk.img")) == []
    assert image.cached_image(DEFAULT, print).disk.read_text() == "disk"


def test_what_a_killed_build_left_is_not_reused(builds, tmp_path):
    partial = tmp_path / f"benchlab/images/{DEFAULT.key}.partial"
    (partial / "root").mkdir(parents=True)
    built = image.cached_image(DEFAULT, print)
    assert [path.name for path in built.folder.iterdir()] == ["disk.img"]
    assert not partial.exists()


def test_a_tools_failure_names_its_error_and_not_its_clean_up():
    with pytest.raises(BenchlabError, match=r"sh failed: E: no mirror$"):
        run_tool("sh", "-c", "printf 'I: start\nE: no mirror\nI: cleaning\n' >&2; exit 1")
