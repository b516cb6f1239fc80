"""Which tunings an export holds, and what it has to say about them."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from benchlab.analysis.best import best_of
from benchlab.analysis.summary import Summary
from benchlab.errors import BadInput
from benchlab.experiments.model import Value
from benchlab.export.choice import Choice, Settings
from benchlab.export.layers import Layer, layers_of
from benchlab.model.plan import BASELINE, Contrast
from benchlab.model.readings import HostFacts
from benchlab.report.sections.cautions import cautions
from benchlab.report.words import short, unit
from benchlab.settings.choices import choices, suggestion

EVERYTHING = "all"
NOTHING_WON = (
    "Change nothing: the run did not show that any configuration beats its baseline.\n"
    "--configuration NAME exports one even so."
)
KTLS = (
    "kTLS needs the tls module, which this does not load: run modprobe tls. Give nginx "
    "'ssl_conf_command Options KTLS;' and a GCM cipher. It falls back without a word, so check "
    "that TlsTxSw or TlsTxDevice rises in /proc/net/tls_stat."
)


@dataclass(frozen=True)
class Selection:
    name: str | None
    """The configuration that it was taken from. None if none was the best."""
    tunings: dict[str, Value]
    """Empty if the answer is to change nothing on the host."""
    host: HostFacts
    """The facts of the server that was measured."""
    left_out: dict[str, str]
    """Why, by step. Only those whose absence changes something."""
    notes: list[str]
    """For the head of each file."""
    messages: Sequence[str] = ()
    """For the terminal."""
    options: dict[str, str] = field(default_factory=dict)
    """The server's own options in the steps that were kept."""

    @property
    def comment(self) -> str:
        """Safe in any format whose comments start with #."""
        printable = ("".join(c if c.isprintable() else " " for c in note) for note in self.notes)
        lines = (
            line
            for note in printable
            for line in textwrap.wrap(note, 98, break_on_hyphens=False) or [""]
        )
        return "\n".join(f"# {line}".rstrip() for line in lines)


def select(
    summary: Summary, name: str | None, include: Collection[str], server: str | None = None
) -> Selection:
    manifest, server = summary.manifest, _server_named(summary, server)
    variants = {v.name: v for v in manifest.variants_of(server) if summary.samples[v.id].trials}
    if not variants:
        raise BadInput("This run has no valid trial, so it measured nothing to export.")
    if name is not None and name not in variants:
        raise BadInput(
            f"The run did not measure {name!r}.{suggestion(name, variants)}\n{choices(variants)}"
        )
    host, layers, best = (
        manifest.hosts["server"],
        layers_of(summary, server),
        best_of(summary, server),
    )
    _check_included(manifest.contrasts_of(server), layers, include)
    if not (measured := variants[name] if name is not None else best and best.variant):
        return Selection(None, {}, host, {}, [], [NOTHING_WON, *cautions(summary)])

    members = [each for each in (BASELINE, *measured.steps) if each in layers]
    included = {*include, *members} if EVERYTHING in include else set(include)
    is_ablation = manifest.takes_steps_out
    choice = Choice(is_ablation, layers, members, name is not None, included)
    kept = choice.settings(choice.kept)
    left_out = _left_out(choice)
    # An ablation cannot see a setting that two steps share, and may call both not applied.
    is_exact = kept.tunings == (
        measured.tunings if is_ablation else choice.settings(members).tunings
    )

    findings = [
        *([] if best else ["The run did not show that any configuration beats its baseline."]),
        *_doubts(choice),
        *_what_it_holds(choice, kept, left_out, is_exact=is_exact),
        *_left_to_the_reader(choice, kept),
    ]
    if not kept.scripted:
        messages = [_why_nothing(measured.name, choice, kept), *findings]
        messages += [*cautions(summary), *_advice(choice)]
        return Selection(measured.name, {}, host, left_out, [], messages, kept.options)

    source = f"From benchlab: the configuration {measured.name} of {manifest.experiment.name}"
    if len(manifest.server_names) > 1:
        source += f" for {server}"
    source += f", measured on {manifest.started[:10]} in the {manifest.lab.kind} lab"
    level = summary.samples[measured.id].average(manifest.lead)
    notes = [
        f"{source} at {short(level)} {unit(manifest)}.",
        f"The host had {host.cpus} CPUs, {host.os}, Linux {host.kernel} and a "
        f"{host.interface.driver} interface.",
        *cautions(summary),
        "",
        *findings,
    ]
    if measured.options:
        notes += ["", f"The server ran with: {_listed(measured.options)}."]
    messages = [*findings, *_advice(choice)]
    return Selection(measured.name, kept.tunings, host, left_out, notes, messages, kept.options)


def _check_included(
    contrasts: list[Contrast], layers: dict[str, Layer], include: Collection[str]
) -> None:
    not_applied = {each.name: each.not_applied for each in contrasts}
    for step in include:
        if not_applied.get(step):
            raise BadInput(
                f"--include: {step} was not applied ({not_applied[step]}), so the run says "
                "nothing about it.\nLeave it out, or measure it on a host where it applies."
            )
        if step not in (*layers, EVERYTHING):
            raise BadInput(
                f"--include: the run measured no step {step!r}.{suggestion(step, layers)}\n"
                + choices([*layers, EVERYTHING])
            )


def _left_out(choice: Choice) -> dict[str, str]:
    """The configuration's own layers, and the gains that lie outside the best one."""
    kept, found = choice.kept, {}
    for name, reason in choice.reasons.items():
        is_other_gain = choice.layers[name].verdict == "gain" and not choice.is_named
        is_of_interest = name in choice.members or is_other_gain
        if is_of_interest and choice.settings([*kept, name]) != choice.settings(kept):
            found[name] = reason
    return found


def _why_nothing(name: str, choice: Choice, kept: Settings) -> str:
    start = "Change nothing in the host's settings" if kept.options else "Change nothing"
    if choice.is_named:
        return f"{start}: what you asked for leaves no tuning for a script to set."
    if all(choice.layers[each].verdict != "gain" for each in choice.members):
        return (
            f"{start}: {name} beat the baseline, but no step of it was a gain by itself.\n"
            f"--configuration {name} exports its steps together."
        )
    return f"{start}: the best configuration, {name}, has no tuning that is both safe and a gain."


def _doubts(choice: Choice) -> list[str]:
    found = []
    for layer in (choice.layers[name] for name in choice.kept):
        if layer.did_harm:
            found.append(
                f"Warning, {layer.name}: it is included, and was a {layer.verdict} "
                f"({layer.figures})."
            )
        if layer.risk:
            found.append(f"Warning, {layer.name}: {layer.risk}.")
    return found


def _what_it_holds(
    choice: Choice, kept: Settings, left_out: dict[str, str], *, is_exact: bool
) -> list[str]:
    found = []
    if kept.scripted and is_exact:
        found.append(
            "These are the host's tunings exactly as they were measured, apart from any that "
            "changed nothing there."
        )
    elif kept.scripted:
        found.append("THIS DIFFERS FROM WHAT WAS MEASURED: this set was not measured as such.")
    if steps := [choice.layers[name] for name in choice.kept if name != BASELINE]:
        found.append("Kept:")
        found += (f"- {each.name}: {each.finding}. {each.drawback}".rstrip() for each in steps)
    if left_out:
        found += ["Left out:", *(f"- {step}: {why}." for step, why in left_out.items())]
    return found


def _left_to_the_reader(choice: Choice, kept: Settings) -> list[str]:
    found = list(kept.by_hand.values())
    if kept.options:
        found.append(f"Set these options of the server yourself: {_listed(kept.options)}.")
    if kept.options.get("transport") == "ktls":
        found.append(KTLS)
    if conditions := [name for name in choice.members if choice.layers[name].is_condition]:
        found.append(f"It was measured under these conditions: {', '.join(conditions)}.")
    return found


def _advice(choice: Choice) -> list[str]:
    """Name only the risky steps that would give the script or the server something to set."""

    def to_set(names: list[str]) -> tuple[dict[str, Value], dict[str, str]]:
        settings = choice.settings(names)
        return settings.scripted, settings.options

    kept = choice.kept
    risky = [name for name in choice.held_back_for_risk if to_set([*kept, name]) != to_set(kept)]
    return [f"To accept the risks: --include {','.join(risky)}"] if risky else []


def _listed(options: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in options.items())


def _server_named(summary: Summary, typed: str | None) -> str:
    servers = summary.manifest.recipes
    if typed is None and len(servers) > 1:
        raise BadInput(
            f"This run has several servers, so name one with --server.\n{choices(servers)}"
        )
    name = next(iter(servers)) if typed is None else typed.strip().lower()
    if name not in servers:
        raise BadInput(
            f"The run did not measure the server {name!r}.{suggestion(name, servers)}\n"
            + choices(servers)
        )
    return name
