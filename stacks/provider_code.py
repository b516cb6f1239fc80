"""Joins the modules of provider_function/ into the one file that Lambda takes inline.

Inline code needs no asset, so the function does not depend on any bucket.
"""

import re
from graphlib import TopologicalSorter
from pathlib import Path

FOLDER = Path(__file__).with_name("provider_function")
FUTURE_IMPORT = "from __future__ import annotations\n"
OWN_IMPORT = re.compile(r"^from stacks\.provider_function\.(\w+) import (?:\([^)]*\)|.*)\n", re.M)


def inline_code() -> str:
    """Each module follows those that it imports, which makes its imports of them needless."""
    sources = {path.stem: path.read_text("ascii") for path in sorted(FOLDER.glob("[a-z]*.py"))}
    imports = {name: OWN_IMPORT.findall(source) for name, source in sources.items()}
    modules = [
        OWN_IMPORT.sub("", sources[name]).replace(FUTURE_IMPORT, "")
        for name in TopologicalSorter(imports).static_order()
    ]
    return "\n\n".join([FUTURE_IMPORT, *modules])
