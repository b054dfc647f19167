"""The manual: its examples run, its links lead somewhere, and it lists the whole API and every option."""

import inspect
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

import sarsparse as ss
from sarsparse.cli import main
from sarsparse.results.schema import VARIABLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def manual(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def code(text, language):
    return [block for kind, block in FENCE.findall(text) if kind == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")


@each([page for page in PAGES if code(page.read_text("utf-8"), "python")])
def test_the_examples_run(page, empty_folder, capsys):
    exec(compile("\n".join(code(page.read_text("utf-8"), "python")), page.name, "exec"), {})
    assert capsys.readouterr().out or any(empty_folder.iterdir()), "the examples show nothing"


@each(PAGES)
def test_links_and_pictures_exist(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", page.read_text("utf-8"))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_tutorial_works_on_measured_data(measured, empty_folder):
    Path("GOTCHA").symlink_to(measured / "gotcha")
    for command in code(manual("tutorial.md"), "sh"):
        outcome = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
    with pytest.warns(ss.NoHeightWarning):
        exec(*code(manual("tutorial.md"), "py"), {})
    assert Path("sentra/scatterers.csv").read_bytes() == Path("sentra-python/scatterers.csv").read_bytes()


def test_the_api_page_lists_every_name_with_its_arguments():
    listed = dict(re.findall(r"^\| `(\w+)([^`]*)` \| \[", manual("api.md"), re.MULTILINE))
    assert sorted(listed) == ss.__all__
    for name, arguments in listed.items():
        if arguments:
            named = re.findall(r"(?:^\(|, )\**([A-Za-z_]\w*)", arguments)
            assert named == list(inspect.signature(getattr(ss, name)).parameters), name


def test_the_api_page_names_variables_of_the_result_under_their_dimensions():
    rows = re.findall(r"^\| `(\w+)` \| [^|]+ \| ([^|]+) \|$", manual("api.md"), re.MULTILINE)
    assert rows
    for dimension, names in rows:
        assert all(dimension in VARIABLES[name][0] for name in re.findall(r"`(\w+)`", names))


def test_the_command_line_page_lists_every_option():
    page = manual("cli.md")
    for name, command in main.commands.items():
        assert f"sarsparse {name}" in page
        options = (option for option in command.params if option.param_type_name == "option")
        assert not [o.name for o in options if not any(flag in page for flag in o.opts + o.secondary_opts)]
