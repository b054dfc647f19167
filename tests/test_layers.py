"""Imports point down only."""

import ast
from pathlib import Path

import pytest

import sarsparse
import sarsparse.imaging

ROOT = Path(sarsparse.__file__).parent
LAYERS = [
    {"cli", "__main__"},
    {"render", "estimator"},
    {"pipeline"},
    {"analysis"},
    {"fusion"},
    {"results"},
    {"inference"},
    {"model"},
    {"imaging"},
    {"spotlight"},
    {"io"},
    {"bayes"},
]  # then the data model
HOMES = {"matplotlib": "render", "plotly": "render", "click": "cli", "rich": "cli", "sklearn": "estimator"}
PEERS = {"pylops", "pysusie", "fastsar"}
ALIASES = {Path("imaging/fusion")}  # released names of what lives higher up
MODULES = sorted({path.relative_to(ROOT).with_suffix("") for path in ROOT.rglob("*.py")} - ALIASES)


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


def test_every_package_has_a_layer():
    assert {module.parts[0] for module in MODULES if len(module.parts) > 1} <= set().union(*LAYERS)


def test_no_module_hides_a_public_name():
    assert not {module.parts[0] for module in MODULES} & set(sarsparse.__all__)


def test_the_released_name_of_fuse_works():
    assert sarsparse.imaging.fusion.fuse is sarsparse.fuse
