"""What a finished run on guests must have in its folder."""

from benchlab.store.folder import RunFolder
from tests.benchlab.by_hand import lines_of


def assert_measured(path, lab_kind):
    run = RunFolder(path).read()
    assert run.manifest.lab.kind == lab_kind
    assert {trial["configuration"]: trial["reasons"] for trial in lines_of(run)} == {
        each.name: [] for each in run.manifest.variants
    }
    assert run.trials[-1].requests_per_second > 0
    assert run.failed_profiles == {}
