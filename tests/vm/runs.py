"""What a finished run on guests must have in its folder."""

from benchlab.run.folder import RunFolder


def assert_measured(path, lab_kind):
    run = RunFolder(path).read()
    assert run.about["lab"]["kind"] == lab_kind
    assert {trial["configuration"]: trial["reasons"] for trial in run.trials} == {
        each["name"]: [] for each in run.about["configurations"]
    }
    assert run.trials[-1]["requests_per_second"] > 0
    assert run.failed_profiles == {}
