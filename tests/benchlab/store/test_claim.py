"""Runs that start together keep apart."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace

import pytest

from benchlab.errors import BadInput
from benchlab.labs.turns import taking_turns
from benchlab.store import claim
from benchlab.store.claim import new_folder


def test_runs_that_start_in_the_same_second_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(claim, "datetime", SimpleNamespace(now=lambda: datetime(2026, 1, 2)))
    with ExitStack() as held:
        names = [held.enter_context(new_folder(None, "http")).path.name for _ in range(3)]
    assert names == [f"20260102-000000-http{suffix}" for suffix in ("", "-2", "-3")]


def test_a_folder_that_another_run_has_claimed_is_refused_though_it_is_empty(tmp_path):
    with new_folder(tmp_path / "out") as folder:
        with pytest.raises(BadInput, match="Another run is writing"), new_folder(folder.path):
            pass
        folder.write("run.json", "{}")
    assert [each.name for each in folder.path.iterdir()] == ["run.json"]


def test_a_run_that_never_began_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "runs/out"):
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())


@pytest.mark.usefixtures("steady_machine")
def test_a_second_local_run_waits_for_the_first():
    events, is_waiting = [], threading.Event()

    def second():
        with taking_turns(lambda line: is_waiting.set()):
            events.append("the second began")

    with ThreadPoolExecutor() as pool, taking_turns(events.append):
        pool.submit(second)
        assert is_waiting.wait(60)
        events.append("the first ended")
    assert events == ["the first ended", "the second began"]
