"""--down, against the test server."""

import pytest

from benchlab.errors import HostUnreachable, LabIsTaken

pytest_plugins = ["tests.fake_aws.fixtures", "tests.benchlab.runner.rented"]
RUN = ("run", "--on=aws", "--steps=none", "--rounds=2", "--out=out")


def is_deleted(account):
    return "cloudformation:DeleteStack" in account.calls


def test_the_lab_goes_after_the_report_and_the_json_stays_whole(account, rented, benchlab):
    done = benchlab(*RUN, "--down", "--json")
    assert (done.status, done.data["complete"], is_deleted(account)) == (0, True, True)
    assert done.err.index("The report is") < done.err.index("Deleting benchlab")
    assert "remains" in done.err


@pytest.mark.parametrize(
    ("fault", "status"),
    [(HostUnreachable("it is gone"), 1), (KeyboardInterrupt(), 130)],
    ids=["a failure", "Ctrl-C"],
)
@pytest.mark.parametrize("command", [RUN, ("capacity", "--on=aws", "--p99=1ms")])
def test_it_goes_however_the_run_ends(account, rented, benchlab, command, fault, status):
    rented.server.faults["stage"] = fault
    assert (benchlab(*command, "--down").status, is_deleted(account)) == (status, True)


def test_it_goes_even_if_the_run_is_refused(account, benchlab):
    done = benchlab("run", "htpp", "--on=aws", "--down")
    assert (done.status, "htpp" in done.err, is_deleted(account)) == (2, True, True)


def test_a_resumed_run_destroys_the_lab_that_it_began_on(account, rented, benchlab, tmp_path):
    rented.server.faults["stage"] = HostUnreachable("it is gone")
    assert (benchlab(*RUN).status, is_deleted(account)) == (1, False)
    rented.server.faults = {}
    (tmp_path / "lab.toml").write_text("name = 'other'")

    done = benchlab("run", "--resume=out", "--down")

    assert (done.status, is_deleted(account), "other" in done.err) == (0, True, False)


def test_a_lab_that_another_run_is_using_stays(account, rented, benchlab):
    rented.server.faults["claim"] = LabIsTaken("Another run, by someone")
    done = benchlab(*RUN, "--down")
    assert (done.status, is_deleted(account), "not destroyed" in done.err) == (1, False, True)


def test_it_is_refused_for_another_kind_of_lab(account, benchlab):
    assert "Add --on aws" in benchlab("run", "--down").error
    assert not is_deleted(account)
