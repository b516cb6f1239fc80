"""Real local runs, with the kernel's command line cut short. Every later release must open them."""

import json
import shutil
from pathlib import Path

FORMAT_1 = Path(__file__).with_name("format-1")
FORMAT_2 = Path(__file__).with_name("format-2")
FORMAT_3 = Path(__file__).with_name("format-3")
# The others are in format 1, or in format 2 if they have several servers.
EVERY_RUN = sorted(path.parent for path in Path(__file__).parent.glob("*/run.json"))


def copy_of_run(destination, edit=lambda about, trials: None):
    shutil.copytree(FORMAT_1, destination)
    about = json.loads((destination / "run.json").read_text())
    trials = list(map(json.loads, (destination / "trials.jsonl").read_text().splitlines()))
    edit(about, trials)
    (destination / "run.json").write_text(json.dumps(about))
    (destination / "trials.jsonl").write_text("".join(json.dumps(each) + "\n" for each in trials))
    return destination
