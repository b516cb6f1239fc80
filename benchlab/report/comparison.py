"""Several runs side by side. Launches differ by 5 to 10% for no reason, so there is no verdict."""

from collections.abc import Mapping

from benchlab.agents import Json
from benchlab.report.terminal import as_text, paragraph
from benchlab.report.trials import flattened
from benchlab.report.words import METRICS, short, signed, whole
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
    return {"folder": folder, "lab": run.about["lab"], **summary}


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

    def each_configuration(key: str) -> list[dict[str, float | None]]:
        return [{c["name"]: c[key] for c in run["configurations"]} for run in runs]

    for metric, unit in METRICS.items():
        title = unit[0].upper() + unit[1:]
        add_table(title, [{k: whole(v) for k, v in c.items()} for c in each_configuration(metric)])
    prices = each_configuration("dollars_per_billion_requests")
    add_table(
        "Dollars for a billion requests", [{k: short(v) for k, v in c.items()} for c in prices]
    )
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
    for caveat in dict.fromkeys(filter(None, (run["lab"]["caveat"] for run in runs))):
        whose = [n for n, run in zip(numbers, runs, strict=True) if run["lab"]["caveat"] == caveat]
        notes.append(f"{''.join(whose)} {caveat}")
    return "\n\n".join([*parts, "\n".join(map(paragraph, notes))])


def _unlike(values: list[object], index: int) -> str:
    """Of a long value, such as a kernel's command line, only the words that the others lack."""
    texts = ["" if value is None else str(value) for value in values]
    text = texts[index]
    if max(map(len, texts)) > WIDEST_FACT:
        shared = set.intersection(*(set(each.split()) for each in texts))
        text = ("... " if shared else "") + " ".join(w for w in text.split() if w not in shared)
    return text if len(text) <= WIDEST_FACT else text[: WIDEST_FACT - 3] + "..."
