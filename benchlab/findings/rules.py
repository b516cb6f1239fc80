"""Declares rules, applies them, and makes sentences of what they found.

A rule that rejects a trial is applied once, when the trial is made, and its finding is stored.
Limits and warnings are found again whenever a run is read, so a better rule reaches old runs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from benchlab.calls import Played
from benchlab.model.readings import Cpu
from benchlab.model.run import Manifest
from benchlab.model.trial import REJECTING, Client, Effect, Finding, Trial
from benchlab.record import Figures
from benchlab.roles import called


@dataclass(frozen=True)
class Evidence:
    manifest: Manifest
    trial: Trial
    replies: Mapping[str, Played] = field(default_factory=dict)
    """By host. Only the rules that reject a trial get them, since they are not stored."""

    @cached_property
    def clients(self) -> dict[str, Client]:
        return self.trial.each_client

    @property
    def cpu(self) -> dict[str, Cpu]:
        """By host, for those that read any."""
        every = {"server": self.trial.cpu["server"]} | {h: c.cpu for h, c in self.clients.items()}
        return {host: cpu for host, cpu in every.items() if cpu}

    @property
    def counters(self) -> dict[str, Figures]:
        of_clients = {host: client.counters for host, client in self.clients.items()}
        return {"server": self.trial.counters["server"]} | of_clients

    @property
    def has_ended(self) -> bool:
        """Whether every host played the trial to its end."""
        errors = (reply.error for reply in self.replies.values())
        return bool(self.trial.cpu_us_per_request) and not any(errors)

    def own_cpus(self, role: str) -> int:
        """Return how many CPUs of a shared machine the role had to itself in this trial."""
        cpus = self.manifest.cpus
        shared = (each.id for each in self.manifest.variants if each.on_all_cpus)
        return len(cpus[role]) if cpus and self.trial.variant not in shared else 0

    def if_several(self, client: str) -> str | None:
        """Name the client only if there is more than one."""
        return client if self.trial.clients else None


class Hit(NamedTuple):
    host: str | None = None
    value: float | None = None
    threshold: float | None = None
    detail: str | None = None


Check = Callable[[Evidence], Iterable[Hit]]


class Rule(NamedTuple):
    effect: Effect
    template: str
    check: Check


RECORDED = "recorded"
"""The code of a finding that an earlier format stored as a sentence."""
RULES = {RECORDED: Rule(Effect.warning, "{detail}", lambda evidence: ())}


def rule(effect: Effect, template: str) -> Callable[[Check], str]:
    """Declare a rule. The function's name becomes the finding's code, and is bound to that code.

    The template may have {host}, {on_host}, {name}, {value}, {share}, {threshold} and {detail}.
    """

    def declare(check: Check) -> str:
        code = check.__name__.replace("_", "-")
        RULES[code] = Rule(effect, template, check)
        return code

    return declare


def judged(trial: Trial, manifest: Manifest, replies: Mapping[str, Played] | None = None) -> Trial:
    """Return the trial with its limits and warnings and, given the replies, its rejections."""
    effects = {*(REJECTING if replies else ())}
    if trial.cpu_us_per_request:
        effects |= {Effect.limit, Effect.warning}
    evidence = Evidence(manifest, trial, replies or {})
    found = [
        Finding(code=code, effect=each.effect, **hit._asdict())
        for code, each in RULES.items()
        if each.effect in effects
        for hit in each.check(evidence)
    ]
    distinct = {(each.effect, sentence(each)): each for each in [*trial.findings, *found]}
    return trial.having(findings=list(distinct.values()))


def sentence(finding: Finding, share: str | None = None) -> str:
    host = called(finding.host or "")
    return RULES[finding.code].template.format(
        host=host,
        on_host=f" on {host}" if finding.host else "",
        name=finding.host,
        value=finding.value,
        share=_percent(finding.value or 0) if share is None else share,
        threshold=finding.threshold,
        detail=finding.detail,
    )


def sentences(trials: Iterable[Trial], *effects: Effect) -> list[str]:
    """Return each different sentence once."""
    return list(dict.fromkeys(sentence(each) for trial in trials for each in trial.found(*effects)))


def tally(findings: Iterable[tuple[str, Finding]]) -> dict[str, int]:
    """Count findings, each with its prefix. Those that differ only in a share get its range."""
    alike: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for prefix, each in findings:
        alike[prefix, sentence(each, share="")].append(each)
    counts = {}
    for (prefix, _), group in alike.items():
        shares = [each.value or 0 for each in group]
        ends = dict.fromkeys(map(_percent, (min(shares), max(shares))))
        counts[prefix + sentence(group[0], " to ".join(ends))] = len(group)
    return counts


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{max(100 * share, 0.0001):.2g}%"
