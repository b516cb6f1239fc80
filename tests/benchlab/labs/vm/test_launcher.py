import pytest

from benchlab.errors import BadInput, BenchlabError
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


def test_several_clients_are_refused_with_the_labs_that_take_them(monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)  # So that no guest can start.
    with pytest.raises(BadInput, match="--on local"), open_lab(Settings(clients=2), print):
        pass
