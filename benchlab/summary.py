"""A run's summary, as a pure function of its description and its trials."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from benchlab.agents import Json
from benchlab.statistics import Gain, paired_gain, verdicts

PREVIEW_BELOW_ROUNDS = 5


def summarize(run: Json, trials: Sequence[Json]) -> Json:
    configurations = {each["name"]: each for each in run["configurations"]}
    valid = {
        name: [trial for trial in trials if trial["configuration"] == name and trial["valid"]]
        for name in configurations
    }
    unsupported = {name: _unsupported(trials, name) for name in configurations}
    idle = {
        name
        for name, each in configurations.items()
        if each["against"] and _changes_nothing(configurations[each["against"]], each, unsupported)
    }
    gains: dict[str, Gain] = {}
    for name, each in configurations.items():
        if each["against"] and name not in idle:
            before = {trial["round"]: trial[run["metric"]] for trial in valid[each["against"]]}
            after = {trial["round"]: trial[run["metric"]] for trial in valid[name]}
            if pairs := [(before[n], after[n]) for n in after if n in before]:
                gains[name] = paired_gain(pairs)
    judged = {**verdicts(gains), **dict.fromkeys(idle, "not-applied")}
    return {
        "metric": run["metric"],
        "preview": len({trial["round"] for trial in trials}) < PREVIEW_BELOW_ROUNDS,
        "configurations": [
            {
                **_figures(each, [] if name in idle else valid[name]),
                "unsupported": unsupported[name],
            }
            for name, each in configurations.items()
        ],
        "steps": [
            _step(each, judged.get(name, "invalid"), gains.get(name), valid)
            for name, each in configurations.items()
            if each["against"]
        ],
        "rejected": Counter(reason for trial in trials for reason in trial["reasons"]),
    }


def _figures(configuration: Json, trials: Sequence[Json]) -> Json:
    """Medians over the valid trials."""
    samples = {
        "requests_per_second": [trial["requests_per_second"] for trial in trials],
        "requests_per_cpu_second": [trial["requests_per_cpu_second"] for trial in trials],
        "p99_us": [trial["latency_us"]["p99"] for trial in trials],
    }
    return {
        "name": configuration["name"],
        "description": configuration["description"],
        "trials": len(trials),
        **{key: median(values) if values else None for key, values in samples.items()},
    }


def _step(
    configuration: Json, verdict: str, gain: Gain | None, valid: dict[str, list[Json]]
) -> Json:
    name, against = configuration["name"], configuration["against"]
    caps = {cap for trial in valid[name] + valid[against] for cap in trial["lower_bound"]}
    # A capped rate can hide a gain, and a capped starting point can feign one.
    feigned = any(trial["lower_bound"] for trial in valid[against])
    if (caps and verdict in ("negligible", "loss")) or (feigned and verdict == "gain"):
        verdict = "inconclusive"
    return {
        "name": name,
        "against": against,
        "verdict": verdict,
        "gain": gain and gain.estimate,
        "interval": gain and gain.interval and list(gain.interval),
        "lower_bound": sorted(caps),
    }


def _unsupported(trials: Sequence[Json], configuration: str) -> dict[str, str]:
    """The reason for each tuning or option that the server's host could not take."""
    return {
        outcome["name"]: outcome["detail"]
        for trial in trials
        if trial["configuration"] == configuration
        for outcome in trial["tunings"]["server"]
        if outcome["status"] == "unsupported"
    }


def _changes_nothing(before: Json, after: Json, unsupported: dict[str, dict[str, str]]) -> bool:
    """Whether a step that asks for something leaves the host as the one before it did."""
    asked = [_asked(before), _asked(after)]
    taken = [
        {name: value for name, value in wanted.items() if name not in unsupported[each["name"]]}
        for each, wanted in zip((before, after), asked, strict=True)
    ]
    return asked[0] != asked[1] and taken[0] == taken[1]


def _asked(configuration: Json) -> Json:
    options = {f"server.{name}": value for name, value in configuration["options"].items()}
    return {**configuration["tunings"], **options}
