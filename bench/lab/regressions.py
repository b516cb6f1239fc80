"""How often benchlab diff finds a planted slowdown, and how often one that is not there."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.figures import Figure, Section, Target
from bench.lab.project import Project, Ran
from benchlab.analysis.gate import PASS, REGRESSION, Gate

PLANTED, HASHES_TO_CALIBRATE = 0.05, 50
RUNS_PLANTED, RUNS_IDENTICAL = 4, 2
"""For each repeat."""
AT_ONCE = 3


def planted(project: Project) -> Section:
    project.commit()
    _plant(project, HASHES_TO_CALIBRATE)
    fall = _fall_in_rate(_diff(project, "--rounds=10"))
    # Each hash adds the same time to a request, which is the inverse of the rate.
    hashes = round(HASHES_TO_CALIBRATE * (PLANTED / (1 - PLANTED)) / (fall / (1 - fall)))
    _plant(project, hashes)
    runs = [_diff(project) for _ in range(RUNS_PLANTED * project.repeats)]
    project.git("checkout", ".")
    falls = [100 * _fall_in_rate(each) for each in runs]
    figures = [
        Figure("planted", "% fall in the rate", falls, note=f"{hashes} more hashes per request"),
        _share("planted", runs, REGRESSION, Target(least=95)),
        *_times("planted", runs, Target(least=50)),
    ]
    return Section("diff of a Go server with a planted slowdown", figures)


def identical(project: Project) -> Section:
    figures = _verdicts("idle machine", _against_itself(project), Target(least=90))
    return Section("diff of a Go server with itself", figures)


def beside_neighbours(project: Project) -> Section:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        lanes = pool.map(_against_itself, map(project.neighbour, range(AT_ONCE)))
        figures = _verdicts("busy neighbours", [ran for runs in lanes for ran in runs])
    return Section(f"diff of a Go server with itself, {AT_ONCE} at once on the same CPUs", figures)


def _against_itself(project: Project) -> list[Ran]:
    project.commit()
    return [_diff(project) for _ in range(RUNS_IDENTICAL * project.repeats)]


def _verdicts(subject: str, runs: Sequence[Ran], passes: Target | None = None) -> list[Figure]:
    return [
        _share(subject, runs, REGRESSION, Target(most=0)),
        _share(subject, runs, PASS, passes),
        *_times(subject, runs),
    ]


def _plant(project: Project, hashes: int) -> None:
    (project.folder / "go/work.go").write_text(f"package main\n\nconst extraHashes = {hashes}\n")


def _diff(project: Project, *flags: str) -> Ran:
    ran = project.benchlab("diff", "main", "--server=catalogue", *flags)
    project.progress(f"  {_gate(ran).verdict} after {ran.measuring_seconds:.0f} s")
    return ran


def _gate(ran: Ran) -> Gate:
    assert ran.summary.gate
    return ran.summary.gate


def _fall_in_rate(ran: Ran) -> float:
    gain = _gate(ran).checks["rate"].gain
    assert gain
    return -gain.estimate


def _share(subject: str, runs: Sequence[Ran], verdict: str, target: Target | None = None) -> Figure:
    counts = Counter(_gate(each).verdict for each in runs)
    note = ", ".join(f"{count} {word}" for word, count in counts.most_common())
    return Figure(subject, f"% with {verdict}", [100 * counts[verdict] / len(runs)], target, note)


def _times(subject: str, runs: Sequence[Ran], early: Target | None = None) -> list[Figure]:
    share = sum(each.summary.progress.is_settled for each in runs) / len(runs)
    return [
        Figure(subject, "% that ended early", [100 * share], early),
        Figure(subject, "seconds of measuring", [each.measuring_seconds for each in runs]),
    ]
