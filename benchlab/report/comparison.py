"""Several runs side by side. Launches differ by 5 to 10% for no reason, so there is no verdict."""

from collections.abc import Callable, Mapping

from benchlab.agents import Json
from benchlab.report.terminal import as_text, paragraph
from benchlab.report.trials import flattened
from benchlab.report.words import METRICS, cautions, short, signed, whole
from benchlab.run.folder import Run
from benchlab.summary import summarize

NO_VERDICT = (
    "There is no verdict between runs: two launches of the same hosts differ by 5 to 10% for no "
    "reason. Each gain and its verdict are from within that run."
)
WIDEST_FACT = 48


def compare(runs: Mapping[str, Run]) -> Json:
    """By folder."""
    described = [dict(flattened(_circumstances(run.about))) for run in runs.values()]
    keys = dict.fromkeys(key for each in described for key in each)
    values = {key: [each.get(key) for each in described] for key in keys}
    return {
        "runs": [_side(folder, run) for folder, run in runs.items()],
        "differences": {key: each for key, each in values.items() if len(set(each)) > 1},
        "note": NO_VERDICT,
    }


def _circumstances(about: Json) -> Json:
    experiment, rental = about["experiment"], about["lab"]["rental"] or {}
    return {
        "lab": about["lab"]["kind"],
        **{key: rental.get(key) for key in ("region", "server_type", "client_type")},
        "experiment": experiment["name"],
        "program": experiment["server"],
        "load": experiment["load"],
        **{key: about[key] for key in ("baseline", "chosen_steps", "ablate", "rounds", "duration")},
        "common": experiment["common"],
        "steps": {
            step["name"]: step["tunings"] | step["options"]
            for step in [experiment["baseline"] | {"name": "baseline"}, *experiment["steps"]]
            if step["name"] in ("baseline", *about["chosen_steps"])
        },
        "not_applied": {each["name"]: list(each["unsupported"]) for each in about["comparisons"]},
        **about["hosts"],
    }


def _side(folder: str, run: Run) -> Json:
    summary, rental = summarize(run.about, run.trials), run.about["lab"]["rental"] or {}
    hourly = rental.get("server_dollars_per_hour")
    for each in summary["configurations"]:
        rate = each["requests_per_second"]
        each["dollars_per_billion_requests"] = (
            hourly / 3600 / rate * 1e9 if hourly and rate else None
        )
    return {
        "folder": folder,
        "lab": run.about["lab"],
        "cautions": cautions(run.about, summary),
        **summary,
    }


def comparison_text(compared: Json) -> str:
    runs = compared["runs"]
    numbers = [f"[{index}]" for index in range(1, len(runs) + 1)]
    parts = ["\n".join(f"{n} {run['folder']}" for n, run in zip(numbers, runs, strict=True))]

    def add_table(title: str, columns: list[dict[str, str]], numeric: bool = True) -> None:
        names = dict.fromkeys(name for column in columns for name in column)
        rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
        if any(any(row[1:]) for row in rows):
            parts.append(
                as_text([title, *numbers], rows, range(1, len(runs) + 1) if numeric else ())
            )

    def figures(key: str, shown: Callable[[float], str], bound: str) -> list[dict[str, str]]:
        return [
            {
                c["name"]: bound * c["lower_bound"] + shown(c[key])
                for c in run["configurations"]
                if c[key]
            }
            for run in runs
        ]

    for metric, unit in METRICS.items():
        add_table(unit[0].upper() + unit[1:], figures(metric, whole, "≥"))
    add_table("Dollars for a billion requests", figures("dollars_per_billion_requests", short, "≤"))
    add_table(
        "Gain",
        [
            {s["name"]: f"{signed(s['gain'])} {s['verdict']}".strip() for s in r["steps"]}
            for r in runs
        ],
    )
    differences = compared["differences"]
    add_table(
        "What differed",
        [
            {key: _unlike(each, index) for key, each in differences.items()}
            for index in range(len(runs))
        ],
        numeric=False,
    )
    notes = [compared["note"], *([] if differences else ["The hosts and settings were the same."])]
    for number, run in zip(numbers, runs, strict=True):
        if rental := run["lab"]["rental"]:
            notes.append(f"{number} Dollars are for the server alone, by {rental['price_source']}.")
    for caution in dict.fromkeys(each for run in runs for each in run["cautions"]):
        whose = [n for n, run in zip(numbers, runs, strict=True) if caution in run["cautions"]]
        notes.append(f"{''.join(whose)} {caution}")
    return "\n\n".join([*parts, "\n".join(map(paragraph, notes))])


def _unlike(values: list[object], index: int) -> str:
    """Of a long value, such as a kernel's command line, only the words that the others lack."""
    texts = ["" if value is None else str(value) for value in values]
    text = texts[index]
    if max(map(len, texts)) > WIDEST_FACT:
        shared = set.intersection(*(set(each.split()) for each in texts))
        text = ("... " if shared else "") + " ".join(w for w in text.split() if w not in shared)
    return text if len(text) <= WIDEST_FACT else text[: WIDEST_FACT - 3] + "..."
