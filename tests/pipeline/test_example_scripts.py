import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "scripts" / "examples"


@pytest.mark.parametrize(
    ("script", "words", "written"),
    [
        ("image_a_pass.py", "Brightest point", "pass.png"),
        ("reconstruct_a_vehicle.py", "probability", "vehicle/report.html"),
        ("report_ambiguity.py", "a height sidelobe", "ambiguity.html"),
    ],
)
def test_an_example_runs_on_simulated_data(script, words, written, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script])
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    runpy.run_path(str(EXAMPLES / script))
    assert words in capsys.readouterr().out and Path(written).stat().st_size > 10_000
