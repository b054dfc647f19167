"""Imports point down only."""

import ast
from pathlib import Path

import pytest

import sarsparse

ROOT = Path(sarsparse.__file__).parent
LAYERS = [
    {"cli", "__main__"},
    {"render"},
    {"imaging"},
    {"io", "dictionary"},
    {"bayes"},
]  # then the data model
HOMES = {"matplotlib": "render", "plotly": "render", "click": "cli", "rich": "cli"}
PEERS = {"sklearn", "pylops", "fastsar"}
MODULES = sorted(path.relative_to(ROOT).with_suffix("") for path in ROOT.rglob("*.py"))


def depth(part):
    return next((index for index, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def imports(module):
    """Each import as the parts of its dotted name, also those inside functions."""
    for node in ast.walk(ast.parse((ROOT / f"{module}.py").read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=Path.as_posix)
def test_imports_point_down(module):
    own = module.parts[0]
    for package, *rest in imports(module):
        assert package not in PEERS and HOMES.get(package, own) == own
        if package == "sarsparse":
            assert rest, "the whole package reaches every layer"
            other = rest[0] if len(rest) > 1 else sarsparse._HOMES.get(rest[0], rest[0]).split(".")[0]
            assert depth(other) >= depth(own), f"{own} imports {other}"
            assert {own, other} != {"io", "dictionary"}
