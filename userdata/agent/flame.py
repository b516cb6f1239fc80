"""benchlab-host flame: one flame graph of the whole host, with the report's own viewer."""

from __future__ import annotations

import base64
import gzip
import time
from collections import Counter
from pathlib import Path

from agent import profile
from agent.errors import AgentError, BadUsage
from agent.machine import Machine

LONGEST_SECONDS = 600
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,"><title>Flame graph</title>
<style>:root {{ color-scheme: light dark; font-family: system-ui, sans-serif }} {style}</style>
<script type="text/plain" id="profile">{data}</script>
<div class="flame" data-after="profile"></div>
<script>{script}</script></html>
"""


def flame(machine: Machine, seconds: float, out: Path) -> None:
    if not 0 < seconds <= LONGEST_SECONDS:
        raise BadUsage(f"--seconds is out of range; choose up to {LONGEST_SECONDS}")
    if out.suffix != ".html" or not out.parent.is_dir():
        raise BadUsage(f"cannot write {out}; give --out a name.html in a folder that exists")
    if reason := profile.obstacle(machine):
        raise AgentError(reason)
    print(f"Sampling every CPU for {seconds:g} s", flush=True)
    with profile.recording(machine, None, seconds) as recorded:
        time.sleep(seconds)
    if not recorded.folded:
        raise AgentError("the host was idle; start the load on the client, and then this")
    out.with_suffix(".folded").write_text(recorded.folded, encoding="utf-8")
    out.write_text(page(recorded.folded), encoding="utf-8")

    own: Counter[str] = Counter()
    for line in recorded.folded.splitlines():
        stack, _, count = line.rpartition(" ")
        own[stack.rpartition(";")[2]] += int(count)
    for frame, samples in own.most_common(15):
        print(f"  {samples / sum(own.values()):6.1%}  {frame}")
    print(f"The graph is {out}, and its stacks are {out.with_suffix('.folded')}")


def page(folded: str) -> str:
    here = Path(__file__)
    return PAGE.format(
        style=here.with_suffix(".css").read_text(encoding="utf-8"),
        script=here.with_suffix(".js").read_text(encoding="utf-8"),
        data=base64.b64encode(gzip.compress(folded.encode())).decode(),
    )
