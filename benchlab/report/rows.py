"""The main table: the baseline, the control, each step, and all of them together."""

from dataclasses import dataclass, field

from benchlab.agents import Json


@dataclass(frozen=True)
class Row:
    name: str
    figures: Json | None
    """Of the configuration that this row brings to the run."""
    result: Json = field(default_factory=dict)
    """From the summary. The baseline has none."""
    comparison: Json = field(default_factory=dict)

    @property
    def marks(self) -> list[str]:
        is_partial = self.comparison.get("unsupported") and not self.comparison["not_applied"]
        marks = {"in part": is_partial, "re-created": self.comparison.get("recreated")}
        return [mark for mark, holds in marks.items() if holds]


def main_rows(about: Json, summary: Json) -> list[Row]:
    figures = {each["name"]: each for each in summary["configurations"]}
    results = {each["name"]: each for each in [*summary["steps"], summary["total"]] if each}
    rows = [Row("baseline", figures["baseline"])]
    for each in about["comparisons"]:
        shown = each["before"] if about["ablate"] and each["kind"] == "step" else each["after"]
        rows.append(Row(each["name"], figures.get(shown), results[each["name"]], each))
    return rows


def reading_guide(about: Json) -> str:
    meaning = (
        "A step's figures are for every step but that one, and its gain is from adding it back."
        if about["ablate"]
        else "Steps add up, and each one's gain is over the step before."
    )
    return (
        f"{meaning} The control is the baseline again. Rates are geometric means, and other "
        "figures are medians. Each 95% interval is for its own row alone; the verdicts allow for "
        "the number of rows."
    )
