"""Turns the two agents' answers into a trial's line, judged on evidence and never on its rate."""

from collections.abc import Mapping

from benchlab.agents import Json

# EC2 drops new connections or DNS packets past these, whereas the others only cap the rate.
SPOILING_ALLOWANCES = ("conntrack_allowance_exceeded", "linklocal_allowance_exceeded")


def record_trial(round_number: int, configuration: str, answers: Mapping[str, Json]) -> Json:
    load = answers["client"].get("load", {})
    cpu = {role: answer.get("cpu") for role, answer in answers.items()}
    cores = sum(each["process_cores"] for each in cpu.values() if each)
    rate = load.get("requests_per_second")
    reasons = _faults(answers) + _load_errors(load)
    caps: list[str] = []
    for role, answer in answers.items():
        reasons += [f"{name} changed on the {role}" for name in answer.get("drifted", [])]
        for name, count in answer.get("allowances", {}).items():
            if count > 0:
                found = reasons if name in SPOILING_ALLOWANCES else caps
                found.append(f"{name} grew on the {role}")
    return {
        "round": round_number,
        "configuration": configuration,
        "requests_per_second": rate,
        "requests_per_cpu_second": rate / cores if rate and all(cpu.values()) else None,
        "latency_us": load.get("latency_us"),
        "errors": load.get("errors"),
        "client_engine": load.get("engine"),
        "cpu": cpu,
        "counters": {role: answer.get("allowances", {}) for role, answer in answers.items()},
        "tunings": {role: answer["outcomes"] for role, answer in answers.items()},
        "valid": not reasons,
        "reasons": reasons,
        "lower_bound": caps,
    }


def _faults(answers: Mapping[str, Json]) -> list[str]:
    failed = {role: answer for role, answer in answers.items() if "error" in answer}
    # That a host was left alone says nothing when the other knows why.
    causes = {role: answer for role, answer in failed.items() if not answer["caused_by_peer"]}
    return [f"{role}: {answer['error']}" for role, answer in (causes or failed).items()]


def _load_errors(load: Json) -> list[str]:
    if not load:
        return []
    reasons = [f"{kind} errors" for kind, count in load["errors"].items() if count]
    return reasons if load["requests"] else [*reasons, "no request completed"]
