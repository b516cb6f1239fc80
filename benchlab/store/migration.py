"""Gives a run in an earlier format the shape of today's, as it is read. No file is changed.

Format 1 has one server. Format 2 has a plan in format 1 for each server, under `servers`.
"""

import re

from benchlab.agents import Json
from benchlab.findings.rules import RECORDED
from benchlab.model.run import FORMAT, Manifest
from benchlab.model.trial import REJECTING, Effect, name_in_run
from benchlab.redaction import without_secrets

POINT = re.compile(r"(.+)-(\d+)b-(\d+)w")


def upgrade_manifest(stored: Json) -> Json:
    if stored["format"] == FORMAT:
        return stored
    old: Json = without_secrets(stored)
    parts = old.get("servers") or {old["experiment"]["server"]: old}
    variants: list[Json] = []
    contrasts: list[Json] = []
    references: list[str] = []
    rankings: dict[str, list[str]] = {"tuned": [], "untuned": []}
    for server, part in parts.items():
        prefix = server if "servers" in old else None
        variants += _variants(part, prefix)
        contrasts += (own := _contrasts(part, server, prefix))
        references.append(name_in_run(prefix, part.get("reference", "baseline")))
        rankings["tuned"] += [c["after"] for c in own if c["after"] and c["kind"] != "control"][-1:]
        rankings["untuned"].append(name_in_run(prefix, "baseline"))
    design = _design(old)
    return old | {
        "design": design,
        "server_names": old.get("asked", list(parts)),
        "configurations": variants,
        "comparisons": contrasts,
        "references": [] if design in ("bypass", "capacity") else references,
        "rankings": rankings if "servers" in old else {},
        "rounds": None if design == "capacity" else old["rounds"],
        "lab": {"shares_machine": old["lab"]["kind"] == "local"} | old["lab"],
        # A server's last lines may hold secrets.
        "failed": {k: v.partition(" Its last lines:")[0] for k, v in old.get("failed", {}).items()},
    }


def _design(old: Json) -> str:
    if "capacity" in old:
        return "capacity"
    if old["experiment"]["sweep"]:
        return "bypass"
    return "ablation" if old["ablate"] else "ends" if old.get("is_every_server") else "ladder"


def _factors(part: Json, name: str) -> Json:
    found = part["experiment"]["sweep"] and POINT.fullmatch(name)
    return {"arm": found[1], "body_bytes": int(found[2]), "workers": int(found[3])} if found else {}


def _variants(part: Json, prefix: str | None) -> list[Json]:
    first, variants = part["configurations"][0], []
    for each in part["configurations"]:
        factors = _factors(part, each["name"])
        is_first_point = all(
            each["options"][k] == first["options"][k] for k in ("body", "workers") if factors
        )
        is_profiled = each["name"] != "control" and "capacity" not in part and is_first_point
        factors |= {"server": prefix} if prefix else {}
        added = {"load": part["experiment"]["load"], "factors": factors, "is_profiled": is_profiled}
        variants.append(each | added)
    variants[0] |= {
        "unsupported": part["baseline_unsupported"],
        "hazards": part["baseline_hazards"],
    }
    return variants


def _contrasts(part: Json, server: str, prefix: str | None) -> list[Json]:
    conditions = {step["name"] for step in part["experiment"]["steps"] if step["condition"]}
    stacks = {c["name"]: c["options"].get("stack", "kernel") for c in part["configurations"]}

    def rivals(after: str | None) -> list[str]:
        if not after or stacks[after] == "kernel" or not _factors(part, after):
            return []
        place = "-" + "-".join(after.split("-")[-2:])
        return [name for name in stacks if stacks[name] == "kernel" and name.endswith(place)]

    return [
        each
        | {side: each[side] and name_in_run(prefix, each[side]) for side in ("before", "after")}
        | {"server": server, "factors": _factors(part, each["name"])}
        | {"rivals": rivals(each["after"]), "condition": each["name"] in conditions}
        | {"removes": str(each["before"]).startswith("without-")}
        for each in part["comparisons"]
    ]


def upgrade_trial(stored: Json, manifest: Manifest) -> Json:
    """Return the evidence, and the findings that cannot be worked out from it again."""
    if manifest.format == FORMAT:
        return stored | {"findings": [f for f in stored["findings"] if f["effect"] in REJECTING]}
    if stored["valid"] == bool(stored["reasons"]):
        raise ValueError("its reasons do not agree with its validity")
    sentences = {
        Effect.transient if stored["transient"] else Effect.fault: stored["reasons"],
        Effect.limit: stored["lower_bound"] + stored.get("limited_by", []),
        Effect.warning: stored["warnings"],
    }
    load, cpus = manifest.experiment.load, manifest.hosts["client"].cpus

    def with_load(figures: Json, connections: int) -> Json:
        known = {key: value for key, value in figures.items() if value is not None}
        threads = min(load.threads, connections, cpus)
        return known | {"connections": connections, "threads": threads}

    clients = stored.get("clients", {}).items()
    return with_load(stored, load.connections) | {
        "clients": {name: with_load(c, c["connections"] or 0) for name, c in clients} or None,
        "duration_seconds": manifest.duration_seconds,
        "requests": round((stored["requests_per_second"] or 0) * (manifest.duration_seconds or 0)),
        "bytes_per_second": stored.get("gbps", 0) * 1e9 / 8,
        "findings": [
            {"code": RECORDED, "effect": effect, "detail": text}
            for effect, texts in sentences.items()
            for text in texts
        ],
    }
