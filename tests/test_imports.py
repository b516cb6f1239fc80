"""The imports run one way."""

import ast
import sys
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from benchlab.paths import PROJECT, USERDATA

# Each may import only those before it.
LAYERS = """
errors paths durations roles settings strict record redaction seam agents system_packages user_data
aws servers experiments catalog bundle model calls findings store designs analysis report runner
labs lifecycle export cli __main__
""".split()  # noqa: SIM905
FOLDERS = {name: PROJECT / name for name in ("benchlab", "stacks", "smoke", "bench")}
FOLDERS["agent"] = USERDATA / "agent"


def imports_of(package):
    """Pairs of dotted names, split. Those inside functions count too."""
    for path in FOLDERS[package].rglob("*.py"):
        own = (package, *path.relative_to(FOLDERS[package]).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                yield from ((own, (*node.module.split("."), each.name)) for each in node.names)
            elif isinstance(node, ast.Import):
                yield from ((own, tuple(each.name.split("."))) for each in node.names)


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("benchlab", {"stacks", "aws_cdk", "constructs", "agent", "smoke", "bench"}),
        ("stacks", {"agent", "smoke", "bench"}),
        ("smoke", {"agent", "bench"}),
        ("bench", {"agent", "stacks", "smoke"}),
    ],
)
def test_what_a_package_never_imports(package, forbidden):
    assert [own for own, other in imports_of(package) if other[0] in {*forbidden, "tests"}] == []


def test_the_agent_needs_only_the_standard_library():
    assert {other[0] for _, other in imports_of("agent")} - sys.stdlib_module_names == {"agent"}


def test_each_of_the_operators_layers_imports_only_those_below_it():
    upwards = [
        (own, other)
        for own, other in imports_of("benchlab")
        if other[0] == "benchlab"
        and other[1] != "__version__"
        and LAYERS.index(other[1]) > LAYERS.index(own[1])
    ]
    assert upwards == []


@pytest.mark.parametrize("package", ["agent", "stacks", "smoke", "bench"])
def test_no_parts_import_each_other(package):
    graph = defaultdict(set)
    for own, other in imports_of(package):
        if other[0] == package and other[1:2] not in ((), own[1:2]):
            graph[own[1]].add(other[1])
    assert len(list(TopologicalSorter(graph).static_order())) > 1
