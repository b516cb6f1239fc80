import os
import subprocess

import pytest

from agent import scheduling

ENDING = 2**22 + 1


@pytest.mark.parametrize("error", [FileNotFoundError, ProcessLookupError])
def test_a_process_that_ends_while_its_threads_are_listed_is_passed_over(monkeypatch, error):
    listing, raised = scheduling.Path.iterdir, []

    def ending(folder):
        if folder.parent.name == str(ENDING):
            raise error
        return listing(folder)

    monkeypatch.setattr(scheduling.Path, "iterdir", ending)
    monkeypatch.setattr(os, "sched_setscheduler", lambda thread, *_: raised.append(thread))
    monkeypatch.setattr(
        os,
        "sched_getscheduler",
        lambda thread: os.SCHED_FIFO if thread in raised else os.SCHED_OTHER,
    )

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as server:
        scheduling.make_real_time(lambda: [ENDING, server.pid])

    assert raised[-1] == server.pid
