"""A summary as JSON, and the trials as CSV. docs/commands.md has the keys that programs rely on."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict

from benchlab.agents import Json
from benchlab.analysis.best import best_of
from benchlab.analysis.capacity import Capacity
from benchlab.analysis.circumstances import flattened
from benchlab.analysis.ranking import Rank
from benchlab.analysis.savings import Saving
from benchlab.analysis.statistics import Gain, mean_interval
from benchlab.analysis.summary import Result, Summary
from benchlab.model.metrics import METRICS
from benchlab.model.plan import Variant
from benchlab.model.trial import Trial
from benchlab.report.sections.bypass import with_arms
from benchlab.report.sections.cautions import rejections, warnings
from benchlab.report.sections.diff import seconds_needed
from benchlab.report.sections.functions import changed_functions
from benchlab.report.sections.ranking import variant_in

# A spreadsheet would run a cell that starts with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def summary_json(summary: Summary) -> Json:
    """The keys of a lone server are at the top, and those of several are under `servers`."""
    manifest = summary.manifest
    servers = {name: _server(summary, name) for name in manifest.recipes}
    if len(manifest.server_names) == 1:
        return _diff(summary) | servers[manifest.variants[0].server]
    ranking = {
        title: [_rank(summary, r) for r in ranks] for title, ranks in summary.rankings.items()
    }
    own = {"ranking": ranking, "servers": servers, "failed": manifest.failed}
    return _overall(summary, summary.run.trials) | own


def _diff(summary: Summary) -> Json:
    if not (gate := summary.gate):
        return {}
    sides = summary.manifest.variants[:2]
    changed = changed_functions(summary, *(each.id for each in sides))
    return {
        "verdict": gate.verdict,
        "metrics": {
            name: _gain(each.gain)
            | {"verdict": each.verdict, "reason": each.reason}
            | {"margin": each.margin, "gated": each.is_gated}
            for name, each in gate.checks.items()
        },
        **{v.name: v.revision.model_dump(exclude={"side"}) for v in sides if v.revision},
        "seconds": round(summary.progress.spent, 1),
        "seconds_needed": seconds_needed(summary, gate),
        "p99_rate": next((each.rate for each in summary.run.trials if each.rate), None),
        "functions": changed and [asdict(each) for each in changed],
    }


def _overall(summary: Summary, trials: Sequence[Trial]) -> Json:
    limit = summary.manifest.capacity
    return {
        "metric": summary.manifest.metric,
        "rounds": summary.manifest.rounds and summary.rounds,
        "complete": summary.is_complete,
        "preview": summary.is_preview,
        "disturbed": sum(summary.samples[name].disturbed for name in {t.variant for t in trials}),
        "rejected": rejections(trials),
        "warnings": warnings(trials),
        "method": "slices" if summary.manifest.slicing else "whole-trials",
        **({"ended_early": summary.progress.is_settled} if summary.manifest.budget else {}),
        **({"capacity": limit.model_dump()} if limit else {}),
    }


def _server(summary: Summary, server: str) -> Json:
    variants = summary.manifest.variants_of(server)
    best = best_of(summary, server)
    results = [_result(summary, each) for each in summary.results_of(server)]
    samples = {each.name: summary.samples[each.id] for each in variants}
    found = _overall(summary, [trial for each in variants for trial in summary.trials[each.id]]) | {
        "configurations": [_variant(summary, each) for each in variants],
        "reference": (summary.reference_of(server) or variants[0]).name,
        "steps": [each for each in results if each["kind"] != "total"],
        "total": next((each for each in results if each["kind"] == "total"), None),
        "best": best and {"name": best.variant.name, "metric": best.metric.key, **_gain(best.gain)},
        "unreliable": {name: each.faults for name, each in samples.items() if each.is_unreliable},
    }
    if summary.manifest.rankings:
        found["tuned"] = _name(summary, variant_in(summary, "tuned", server))
    if points := with_arms(summary):
        bypassing = {each.after for each in summary.manifest.contrasts if each.rivals}
        found["savings"] = [_saving(summary, each) for each in summary.savings]
        found["points"] = [
            {
                "name": v.name,
                **v.factors,
                "body": v.factors["body_bytes"],
                "is_bypass": v.id in bypassing,
            }
            for v in points
        ]
    return found


def _name(summary: Summary, variant: str | None) -> str | None:
    return summary.variants[variant].name if variant else None


def _gain(gain: Gain | None, prefix: str = "") -> Json:
    return {f"{prefix}gain": gain and gain.estimate, f"{prefix}interval": gain and gain.interval}


def _result(summary: Summary, result: Result) -> Json:
    manifest, contrast, verdict = summary.manifest, result.contrast, result.verdict
    return {
        **contrast.model_dump(include={"name", "kind", "unsupported", "condition", "on_all_cpus"}),
        "before": _name(summary, contrast.before),
        "after": _name(summary, contrast.after),
        "verdict": verdict.word,
        "reason": verdict.reason,
        "decided_by": verdict.metric.key,
        **_gain(result.gain),
        **_gain(result.gains.get(manifest.rate), "rate_"),
        **_gain(result.gains.get(manifest.cpu), "cpu_"),
        "metrics": {
            name: _gain(result.gains.get(metric))
            | {"verdict": verdict.words.get(metric, verdict.word)}
            for name, metric in manifest.judged.items()
        },
        "pairs": result.pairs,
        "rounds_to_settle": verdict.rounds_to_settle,
        "lower_bound": result.limits if manifest.lead is manifest.rate else [],
    }


def _variant(summary: Summary, variant: Variant) -> Json:
    sample, search = summary.samples[variant.id], summary.capacities.get(variant.id)
    of_its_load = {
        "loss": sample.loss,
        "drops": sample.drops,
        "spread": sample.spread,
        "stacks": sample.stacks,
    }
    return {
        **variant.model_dump(include={"name", "description", "factors"}),
        "trials": len(sample.trials),
        **{key: sample.average(metric) for key, metric in METRICS.items()},
        "latency_us": sample.latency,
        "cpu_us_per_request": sample.cpu_us_per_request,
        **{role: sample.readings(role) for role in ("server", "client")},
        "lower_bound": bool(sample.limits) and summary.manifest.lead is summary.manifest.rate,
        "limited_by": sample.limits,
        "retries": sum(each.retries for each in sample.trials),
        **{key: value for key, value in of_its_load.items() if value},
        **(_capacity(search) if search else {}),
    }


def _capacity(found: Capacity) -> Json:
    lowest, below = found.lowest_p99, found.up_to_rate
    return {
        **{
            key: getattr(found, key)
            for key in ("verdict", "rate", "missed_at", "ceiling", "highest_kept", "faults")
        },
        **dict(zip(("p50_us", "p99_us", "worst_p99_us"), found.percentiles, strict=True)),
        "complete": found.is_complete,
        "trials": sum(each.valid for each in found.trials),
        "lower_bound": found.limits,
        "lowest_p99": lowest and lowest.model_dump(include={"rate", "p99_us", "missed"}),
        "up_to_rate": found.rate
        and {"trials": len(below), "missed": sum(not t.kept for t in below)},
    }


def _rank(summary: Summary, rank: Rank) -> Json:
    variant = summary.variants[rank.variant]
    sample = summary.samples[rank.variant]
    lead = summary.manifest.lead
    return {
        "server": variant.server,
        "configuration": variant.name,
        "places": rank.places,
        "beats": [summary.variants[each].server for each in rank.beats],
        "level": sample.average(lead),
        "interval": mean_interval(sample.values(lead).values()),
        "lower_bound": bool(sample.limits) and lead.kind == "rate",
    }


def _saving(summary: Summary, saving: Saving) -> Json:
    hosts = ["server", "client"] if summary.manifest.lab.shares_machine else ["server"]
    names = {"kernel": saving.kernel.name, "point": saving.match and saving.match.name}
    return {k: v for k, v in vars(saving).items() if k != "match"} | names | {"cores_of": hosts}


def trials_csv(trials: Sequence[Json]) -> str:
    # The findings are there as sentences too, which suit a spreadsheet better.
    lines = (trial | {"findings": None, "latency_histogram_us": None} for trial in trials)
    rows = [{_inert(key): _inert(value) for key, value in flattened(line)} for line in lines]
    first = ["round", "configuration", "valid", "requests_per_second", "requests_per_cpu_second"]
    first = ["server", *first] if any("server" in row for row in rows) else first
    text = io.StringIO()
    columns = dict.fromkeys([*first, *(key for row in rows for key in row)])
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value
