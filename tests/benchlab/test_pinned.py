"""What the commands print for each stored run, and the order that a seed gives.

After a change that is meant, UPDATE_PINNED=1 rewrites the files in pinned/.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from benchlab.cli.measuring import plan_of
from benchlab.designs import design_of
from benchlab.findings.limits import allowance_spent, disturbed
from benchlab.findings.rules import RULES
from benchlab.model.trial import REJECTING
from tests.benchlab.stored import EVERY_RUN

pytest_plugins = ["tests.fake_aws.fixtures"]
PINNED = Path(__file__).with_name("pinned")
SCHEDULES = {
    "ladder": ("http", None, None, 2, None, ["mitigations", "locality", "noqueue"], False),
    "ablation": ("http", None, None, 2, None, ["mitigations", "locality", "noqueue"], True),
    "servers": ("frameworks", ["tserve", "nginx"], None, 2, None, ["rss-xps"], False),
    "every-server": ("frameworks", None, None, 1, None, None, False),
    "bypass": ("bypass", None, None, 1, None, ["af-xdp"], False),
}


def assert_pinned(name, text):
    path = PINNED / f"{name}.txt"
    if os.environ.get("UPDATE_PINNED"):
        path.write_text(text)
    assert text == path.read_text()


def flat(value, key=""):
    """One line for each figure, with the digits that every machine agrees on."""
    if isinstance(value, dict) and value:
        return [line for name in sorted(value) for line in flat(value[name], f"{key}.{name}")]
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return [line for n, each in enumerate(value) for line in flat(each, f"{key}.{n}")]
    return [f"{key[1:]} = {rounded(json.dumps(value, ensure_ascii=False))}"]


def rounded(text):
    return re.sub(r"\d+\.\d+(e-?\d+)?", lambda number: f"{float(number[0]):.6g}", text)


@pytest.mark.parametrize("stored", EVERY_RUN, ids=lambda path: path.name)
def test_a_stored_runs_outputs(benchlab, stored):
    for copy in ("a", "b"):
        shutil.copytree(stored, copy)
    data = benchlab("report", "a", "--json").data
    headings, first, *_ = benchlab("report", "a", "--csv").out.splitlines()
    server = ["--server", "nginx"] if "servers" in data else []
    exported, compared = benchlab("export", "a", *server), benchlab("compare", "a", "b")
    notes = [line for line in exported.out.splitlines() if line.startswith("# ")]
    # The counters' medians would fill the file, and the stored summaries hold them.
    counters = re.compile(r"configurations\.\d+\.(server|client|latency_us|spread|drops)\.")
    figures = flat(data | {"trials": data["trials"][:1]})
    outputs = {
        "report": benchlab("report", "a").out,
        "report --json": "\n".join(line for line in figures if not counters.search(line)),
        "report --csv": f"{headings}\n{rounded(first)}",
        "export": "\n".join([*notes, exported.err]),
        "compare": compared.out + compared.err,
    }
    assert_pinned(stored.name, "".join(f"$ {k}\n{v.strip()}\n\n" for k, v in outputs.items()))


def test_a_seed_gives_the_same_order_in_every_release():
    lines = []
    for name, asked in SCHEDULES.items():
        lines.append(f"$ {name}")
        for batch in design_of(plan_of(*asked).having(seed=7)).batches():
            order = (
                (0 if each.is_profile else each.round, each.variant.id) for each in batch.trials
            )
            lines.append(" ".join(f"{number}:{name}" for number, name in order))
    assert_pinned("schedules", "\n".join(lines) + "\n")


def test_the_codes_that_runs_have_stored_keep_their_names():
    """A trial whose code is unknown reads as damaged, so a renamed rule needs a migration."""
    stored = [code for code, each in RULES.items() if each.effect in REJECTING]
    assert_pinned("codes", "\n".join(sorted([*stored, allowance_spent, disturbed])) + "\n")
