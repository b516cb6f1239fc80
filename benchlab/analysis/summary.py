"""A run's summary, as a pure function of its description and its trials."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median

from benchlab.agents import Json
from benchlab.analysis.statistics import (
    ALPHA,
    NEGLIGIBLE,
    Gain,
    paired_gain,
    rounds_to_settle,
    verdicts,
)
from benchlab.protocols import Protocol, protocol_of
from benchlab.run.plan import BASELINE, PREVIEW_BELOW_ROUNDS

UNRELIABLE_FROM_FAULTS = 2


def summarize(run: Json, trials: Sequence[Json], others: Sequence[Gain] = ()) -> Json:
    """`others` are the gains of the run's other servers, which the verdicts must allow for."""
    valid, rows = valid_trials(trials), judge(run, trials, others)
    figures = [
        _figures(each, valid[each["name"]], protocol_of(run)) for each in run["configurations"]
    ]
    start = run.get("reference", BASELINE)
    settled = {(each["round"], each["configuration"]) for each in trials if not each.get("retried")}
    rounds = Counter(number for number, _ in settled)
    whole_rounds = sum(count == len(figures) for count in rounds.values())
    return {
        "metric": run["metric"],
        "rounds": whole_rounds,
        "complete": whole_rounds == run["rounds"],
        "preview": whole_rounds < PREVIEW_BELOW_ROUNDS,
        "configurations": figures,
        **({"reference": start} if start != BASELINE else {}),
        "steps": [row for row in rows if row["kind"] != "total"],
        "total": next((row for row in rows if row["kind"] == "total"), None),
        "best": best_of(
            _same_work(run, rows), trials, run["metric"], len(rows) + len(others), start
        ),
        "unreliable": _unreliable(trials),
        "rejected": Counter(reason for trial in trials for reason in trial["reasons"]),
        "warnings": Counter(each for trial in trials for each in trial["warnings"]),
    }


def gains_of(run: Json, trials: Sequence[Json]) -> dict[str, Gain]:
    valid = valid_trials(trials)
    return {
        each["name"]: gain
        for each in run["comparisons"]
        if (gain := gain_between(valid[each["before"]], valid[each["after"]], run["metric"]))
    }


def judge(run: Json, trials: Sequence[Json], others: Sequence[Gain] = ()) -> list[Json]:
    """A row for each comparison, except a step that was measured only together with the rest."""
    valid, gains = valid_trials(trials), gains_of(run, trials)
    family: dict[str | int, Gain] = dict([*gains.items(), *enumerate(others)])
    judged, unreliable, size = verdicts(family), _unreliable(trials), len(family)
    rows = [
        _row(each, judged.get(each["name"]), gains.get(each["name"]), valid, size, unreliable)
        for each in run["comparisons"]
        if each["after"] or each["not_applied"]
    ]
    protocol, conditions = protocol_of(run), _conditions(run)
    rows = [row | {"condition": True} if row["name"] in conditions else row for row in rows]
    return [_with_rate(row, valid, protocol.rate) for row in rows] if protocol.judges_cost else rows


def _conditions(run: Json) -> set[str]:
    steps = run.get("experiment", {}).get("steps", [])
    return {step["name"] for step in steps if step.get("condition")}


def _same_work(run: Json, rows: Sequence[Json]) -> list[Json]:
    """Only between configurations that do the reference's work is there a best."""
    if not (conditions := {row["name"] for row in rows if row.get("condition") and row["after"]}):
        return list(rows)
    work = {each["name"]: conditions & set(each["steps"]) for each in run["configurations"]}
    wanted = work[run["reference"]]
    return [row for row in rows if work.get(row["before"]) == work.get(row["after"]) == wanted]


def _with_rate(row: Json, valid: dict[str, list[Json]], rate: str) -> Json:
    """To send less is an easy way to spend less on each byte."""
    gain = gain_between(valid[row["before"]], valid[row["after"]], rate)
    interval = gain and gain.interval
    row = row | {"rate_gain": gain and gain.estimate, "rate_interval": interval and list(interval)}
    if gain and interval and interval[1] < -NEGLIGIBLE and row["verdict"] in ("gain", "negligible"):
        reason = f"it costs no more for each byte, but the rate fell by {-gain.estimate:.1%}"
        return row | {"verdict": "inconclusive", "reason": reason}
    return row


def _unreliable(trials: Sequence[Json]) -> dict[str, int]:
    """The configurations that failed more than once for reasons of their own, and how often."""
    faults = Counter(t["configuration"] for t in trials if not t["valid"] and not t["transient"])
    return {name: count for name, count in faults.items() if count >= UNRELIABLE_FROM_FAULTS}


def valid_trials(trials: Sequence[Json]) -> dict[str, list[Json]]:
    by_configuration = defaultdict(list)
    for trial in trials:
        if trial["valid"]:
            by_configuration[trial["configuration"]].append(trial)
    return by_configuration


def gain_between(before: Sequence[Json], after: Sequence[Json], metric: str) -> Gain | None:
    early, late = ({trial["round"]: trial[metric] for trial in side} for side in (before, after))
    pairs = [(early[number], late[number]) for number in late if number in early]
    return paired_gain(pairs) if pairs else None


def _row(
    comparison: Json,
    verdict: str | None,
    gain: Gain | None,
    valid: dict[str, list[Json]],
    comparisons: int,
    unreliable: dict[str, int],
) -> Json:
    before, after = valid[comparison["before"]], valid[comparison["after"]]
    caps = sorted({cap for trial in before + after for cap in trial["lower_bound"]})
    # A capped rate can hide a gain, and a capped starting point can feign one.
    feigned = any(trial["lower_bound"] for trial in before)
    reason = rounds = None
    if comparison["not_applied"]:
        verdict, reason = "not-applied", comparison["not_applied"]
    elif gain is None:
        verdict, reason = "invalid", "no round has a valid trial on both sides"
    elif (caps and verdict in ("negligible", "loss")) or (feigned and verdict == "gain"):
        verdict, reason = "inconclusive", f"a limit may have caused this: {'; '.join(caps)}"
    elif comparison["after"] in unreliable and verdict != "loss":
        # The trials that survived would flatter it.
        verdict = "inconclusive"
        reason = f"it failed in {unreliable[comparison['after']]} trials"
    elif verdict == "inconclusive":
        rounds = rounds_to_settle(gain, comparisons)
        reason = f"about {rounds} rounds would settle it" if rounds else "it needs far more rounds"
        reason = reason if gain.interval else "one round cannot settle it"
    return {
        **{key: comparison[key] for key in ("name", "kind", "before", "after", "unsupported")},
        "verdict": verdict,
        "reason": reason,
        "gain": gain and gain.estimate,
        "interval": gain and gain.interval and list(gain.interval),
        "pairs": gain.rounds if gain else 0,
        "rounds_to_settle": rounds,
        "lower_bound": caps,
    }


def _figures(configuration: Json, trials: Sequence[Json], protocol: Protocol) -> Json:
    """Over the valid trials. Rates are geometric means, so that their ratios are the gains."""
    rates = {**Protocol.headings, **protocol.headings}
    return {
        "name": configuration["name"],
        "description": configuration["description"],
        "trials": len(trials),
        **{key: geometric_mean(each[key] for each in trials) if trials else None for key in rates},
        "latency_us": _medians(trial["latency_us"] for trial in trials),
        "cpu_us_per_request": _medians(trial["cpu_us_per_request"] for trial in trials),
        **{
            role: _medians(trial["cpu"][role] | trial["counters"][role] for trial in trials)
            for role in ("server", "client")
        },
        "lower_bound": any(trial["lower_bound"] for trial in trials),
        **(protocol.summarize(trials) if trials else {}),
    }


def _medians(samples: Iterable[Json]) -> dict[str, float]:
    columns = defaultdict(list)
    for sample in samples:
        for key, value in sample.items():
            columns[key].append(value)
    return {key: median(values) for key, values in columns.items()}


def best_of(
    rows: Sequence[Json], trials: Sequence[Json], metric: str, comparisons: int, start: str
) -> Json | None:
    """Only a configuration that won a comparison, since the highest of many is partly luck."""
    valid, sides = valid_trials(trials), {"gain": "after", "loss": "before"}
    won = [row for row in rows if row["verdict"] in sides and row["kind"] != "control"]
    proven = {row["after"] for row in won if (row["verdict"], row["before"]) == ("gain", start)}
    uncapped = [trial for trial in valid[start] if not trial["lower_bound"]]
    found = []
    for name in sorted({row[sides[row["verdict"]]] for row in won} - _unreliable(trials).keys()):
        gain = gain_between(uncapped, valid[name], metric)
        is_significant = gain and (name in proven or gain.p_value <= ALPHA / comparisons)
        if gain and gain.interval and gain.interval[0] > 0 and is_significant:
            found.append({"name": name, "gain": gain.estimate, "interval": list(gain.interval)})
    return max(found, key=lambda each: each["gain"], default=None)
