"""What a reader must know before they trust the answer, and what the run left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchlab.analysis.summary import Summary
from benchlab.analysis.verdicts import DECIDED
from benchlab.durations import format_briefly
from benchlab.findings import limits, tally
from benchlab.model.run import Manifest, Tolerances
from benchlab.model.trial import REJECTING, Effect, Trial
from benchlab.report.sections import bypass, capacity
from benchlab.report.sections.rows import effect
from benchlab.report.words import counted, listed, method_in_brief
from benchlab.settings.presets import PRESETS


def disturbance(summary: Summary) -> Iterator[str]:
    """It comes before the answer, since it may have changed every figure."""
    count = sum(each.disturbed for each in summary.samples.values())
    if count and not summary.manifest.slicing:
        yield (
            f"Other programs kept this machine busy during {counted(count, 'trial')} counted here, "
            "so these figures are disturbed. Stop those programs and run again."
        )


def cautions(summary: Summary) -> Iterator[str]:
    manifest = summary.manifest
    for each in summary.results:
        if each.contrast.kind == "control" and each.verdict.word in DECIDED:
            whose = f" of {each.contrast.server}" if manifest.rankings else ""
            yield (
                f"The baseline{whose} differed from itself ({effect(each)}). Chance does that in a "
                "few runs of a hundred, and so does a disturbed lab: repeat the run."
            )
    for name, sample in summary.samples.items():
        if sample.is_unreliable:
            yield f"{name} failed in {sample.faults} trials, so it cannot win a comparison."
    if any(trial.has(limits.bodies_unchecked) for trial in summary.run.trials):
        yield (
            "Only the status of the replies was checked under load, because their bodies vary or "
            "are the answers to a script's own requests. An error that came with a 2xx status was "
            "counted."
        )
    yield from capacity.cautions(summary)
    yield from manifest.remarks
    if manifest.budget and not summary.is_complete:
        yield f"The run is unfinished: it has {counted(summary.rounds, 'round')}."
    elif manifest.rounds and not summary.is_complete:
        yield f"The run is unfinished: it has {summary.rounds} of {manifest.rounds} rounds."
    yield from _method(summary)
    if manifest.rounds_planned:
        yield f"The lab had time for {manifest.rounds} of the {manifest.rounds_planned} rounds."
    if summary.is_preview:
        yield "This is a preview: it has fewer than five rounds."
    if any(each.limits for name, each in summary.samples.items() if name not in summary.capacities):
        yield "Something other than the server capped the rates marked ≥."
    yield from _spent_allowance(summary)
    if manifest.baseline != "stock" and manifest.experiment.baseline.recreated:
        marked = any(each.contrast.recreated for each in summary.results)
        yield (
            "The baseline puts back overheads that a current host lacks"
            f"{', and steps marked re-created remove them' if marked else ''}. "
            "--baseline stock starts from the untouched host."
        )
    if manifest.tolerances != Tolerances():
        yield "BENCHLAB_TOLERANCES changed how far the lab may disturb a trial that counts."
    yield from manifest.shortfalls
    yield from filter(None, [manifest.lab.caveat])
    yield from bypass.cautions(summary)


def _method(summary: Summary) -> Iterator[str]:
    manifest = summary.manifest
    if manifest.slicing and (count := sum(each.disturbed for each in summary.samples.values())):
        yield (
            f"Other programs kept this machine busy during {counted(count, 'trial')}. Slices share "
            "that out, so the gains hold, but the rates and the latencies are disturbed."
        )
    if manifest.cpus:
        twins = any(each.on_all_cpus for each in manifest.variants)
        others = ", except in the rows marked on all CPUs" if twins else ""
        own = f"The server had {counted(len(manifest.cpus['server']), 'CPU')} to itself{others}."
        if len(manifest.cpus["server"]) == 1:
            own += " That hides contention between its threads, which --all-cpus would show."
        yield own
    if any(each.missed_its_rate for each in summary.samples.values()):
        yield "The server did not always hold the fixed rate. Give a lower --rate."


def method(summary: Summary) -> str:
    """Say how the run measured, and why it ended."""
    manifest = summary.manifest
    if not (manifest.slicing or manifest.whole_trials):
        return ""
    said = [method_in_brief(manifest)]
    if manifest.fixed_rate and not summary.gate:
        said.append(f"The load was a fixed {manifest.fixed_rate:,} requests per second.")
    if manifest.budget and summary.is_complete:
        took = f"{counted(summary.rounds, 'round')} and {format_briefly(summary.progress.spent)}"
        ending = "Nothing was left to settle" if summary.progress.is_settled else "The budget ended"
        said.append(f"{ending} after {took} of measuring.")
    return " ".join(said)


def _spent_allowance(summary: Summary) -> Iterator[str]:
    caps = (
        each for trial in summary.run.trials if trial.valid for each in trial.found(Effect.limit)
    )
    is_spent = any((each.host, each.detail) == ("server", limits.PACKET_ALLOWANCE) for each in caps)
    if is_spent and (rental := summary.manifest.lab.rental):
        remedy = "Use a larger server_type."
        if rental.server_type == PRESETS["classic"]["server_type"]:
            remedy = "-c preset=isolated-server gives the same four vCPUs a far larger one."
        yield f"EC2's packet allowance for a {rental.server_type} held the server back. {remedy}"


def rejections(trials: Sequence[Trial]) -> dict[str, int]:
    return tally(
        (f"{t.variant}: " if t.server else "", f) for t in trials for f in t.found(*REJECTING)
    )


def warnings(trials: Sequence[Trial]) -> dict[str, int]:
    trials = [each for each in trials if each.valid]
    return tally(
        (f"{t.server}: " if t.server else "", f) for t in trials for f in t.found(Effect.warning)
    )


def left_out(manifest: Manifest) -> dict[str, list[str]]:
    """Return what the host could not take, by reason. Servers are named if it is not for all."""
    whose: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    refusals = [(v.server, v.name, v.unsupported) for v in manifest.variants]
    points: dict[tuple[str, str, str, str], dict[str, None]] = defaultdict(dict)
    for each in manifest.contrasts:
        if not each.not_applied:
            refusals.append((each.server, "" if each.factors else each.name, each.unsupported))
        elif len(each.factors) > 1:
            (_, curve), *_, (along, value) = each.factors.items()
            points[each.not_applied, each.server, str(curve), along][str(value)] = None
        else:
            whose[each.not_applied, f"all of {each.name}"][each.server] = None
    for (reason, server, curve, along), values in points.items():
        whose[reason, f"{curve} with {along} = {listed(values)}"][server] = None
    for server, place, refused in refusals:
        for reason in dict.fromkeys(refused.values()):
            names = ", ".join(name for name in refused if refused[name] == reason)
            whose[reason, f"{names} (in {place})" if place else names][server] = None
    by_reason = defaultdict(list)
    for (reason, place), servers in whose.items():
        is_for_all = len(servers) == len(manifest.recipes)
        by_reason[f"{reason}:"].append(place if is_for_all else f"{place}, for {listed(servers)}")
    return by_reason
