"""What bypassing the kernel saves, and what each arm really ran on."""

from collections.abc import Iterator

from benchlab.analysis.savings import Saving
from benchlab.analysis.summary import Summary
from benchlab.model.plan import Variant
from benchlab.report.document import Block, Section, Table, Text
from benchlab.report.sections.loads import link_sentence
from benchlab.report.words import counted, listed, signed, unit, whole


def _called(variant: Variant) -> str:
    return f"{variant.factors['arm']} with {counted(int(variant.factors['workers']), 'worker')}"


def with_arms(summary: Summary) -> list[Variant]:
    return [each for each in summary.manifest.variants if "arm" in each.factors]


def answer(summary: Summary) -> Iterator[str]:
    if with_arms(summary) and not summary.savings:
        yield "No arm that bypasses the kernel was measured beside one that does not."
    whose = "both hosts" if summary.manifest.lab.shares_machine else "the server"
    for each, previous in zip(summary.savings, [None, *summary.savings], strict=False):
        if not previous or previous.body != each.body:
            yield (
                f"With {each.body}-byte bodies the kernel's best is {whole(each.rate)} requests "
                f"per second ({_called(each.kernel)}), on {each.cores:.2f} cores of {whose}."
            )
        yield _saving(each)


def _saving(saving: Saving) -> str:
    if not (saving.match and saving.interval and saving.saved is not None):
        return f"{saving.arm} was not shown, in these rounds, to reach that rate."
    low, high = saving.interval
    effect = {
        "gain": f"saves {saving.saved:.2f} cores ({low:.2f} to {high:.2f})",
        "loss": f"costs {-saving.saved:.2f} cores more ({-high:.2f} to {-low:.2f})",
    }.get(saving.verdict, f"no saving was shown ({low:.2f} to {high:.2f} cores)")
    return f"{_called(saving.match)} reaches it, and at equal rate {effect}."


def cautions(summary: Summary) -> Iterator[str]:
    if not (stacks := [stack for each in summary.samples.values() for stack in each.stacks]):
        return
    if any(xdp_mode == "generic" for _, _, xdp_mode in stacks):
        yield "XDP ran in generic mode at some points, which is slower than a driver's own."
    if summary.manifest.lab.shares_machine:
        yield "The load runs on the workers' CPUs, so more workers may not raise the rate."
    yield "This is a reconstruction, on a TCP stack that is for the lab alone."


def details(summary: Summary) -> Iterator[Block]:
    manifest, got = summary.manifest, dict[tuple[str, ...], dict[str, None]]()
    if not with_arms(summary):
        return
    yield Text(
        f"Gains are in {unit(manifest)}, at the same body and workers. An arm that bypasses the "
        "kernel is set against the better of the kernel's arms. Cores at equal rate are that rate "
        "times the CPU time that a request took. Each 95% interval is for its own row alone; the "
        "verdicts allow for the number of rows.",
        "quiet",
    )
    for each in with_arms(summary):
        for stack in summary.samples[each.id].stacks:
            key = (str(each.factors["arm"]), *(part or "" for part in stack))
            got.setdefault(key, {})[str(each.factors["workers"])] = None
    if got:
        headings = ("Arm", "TCP", "Driver", "XDP mode", "Workers")
        rows = [dict(zip(headings, (*key, listed(got[key])), strict=True)) for key in got]
        note = "Read back in each trial. Every arm had an MTU of 1,500 and a queue for each worker."
        note += f" {link_sentence(manifest)}" if manifest.link else ""
        yield Section("What each arm ran on", [Table(rows, headings)], note)
    if (sweep := manifest.experiment.sweep) and sweep.published:
        rows = [
            {"Body": f"{each.body} bytes", "Workers": str(each.workers)}
            | {"Kernel": whole(each.kernel), "DPDK": whole(each.dpdk)}
            | {"Gain": signed(each.dpdk / each.kernel - 1)}
            for each in sweep.published
        ]
        note = f"Requests per second, on other hardware. {manifest.experiment.source}."
        yield Section("Published, and not measured here", [Table(rows)], note)
