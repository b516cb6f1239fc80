"""What a finished run on guests must have in its folder."""

from benchlab.run.folder import RunFolder


def assert_measured(path, lab_kind):
    run, trials = RunFolder(path).read()
    assert run["lab"]["kind"] == lab_kind
    assert {trial["configuration"]: trial["reasons"] for trial in trials} == {
        each["name"]: [] for each in run["configurations"]
    }
    assert all(trial["valid"] and trial["requests_per_second"] > 0 for trial in trials)
