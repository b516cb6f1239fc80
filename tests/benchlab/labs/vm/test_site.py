import pytest

from benchlab.errors import BenchlabError
from benchlab.labs.vm import open_lab
from benchlab.settings import Settings


@pytest.mark.parametrize(
    ("machine", "user", "message"),
    [("x86_64", 1000, "needs root(?s:.*)sudo"), ("aarch64", 0, "needs an x86-64")],
)
def test_a_machine_that_cannot_run_the_lab_is_told_why(monkeypatch, machine, user, message):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("os.geteuid", lambda: user)
    with pytest.raises(BenchlabError, match=message), open_lab(Settings(), print):
        pass
