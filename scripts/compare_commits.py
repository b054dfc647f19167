"""Accuracy and CPU time of two commits, on the same simulated scenes.

python scripts/compare_commits.py OLD [NEW] [--families car dense] [--seeds 5] [--first-seed 100]

NEW is the working tree unless it is given.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ["f1", "calibration_error", "in_ellipsoid", "seconds"]


def measure(commit: str | None, options: list[str]) -> pd.DataFrame:
    """Run today's `accuracy.py` on the package as it was at `commit`."""
    with tempfile.TemporaryDirectory() as folder:
        if commit:
            archive = subprocess.check_output(["git", "archive", commit, "sarsparse"], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        table = Path(folder, "figures.csv")
        subprocess.run(
            [sys.executable, ROOT / "scripts/accuracy.py", *options, "--csv", table],
            env=os.environ | {"PYTHONPATH": folder if commit else str(ROOT)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return pd.read_csv(table, index_col=0)[FIGURES]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("old")
    parser.add_argument("new", nargs="?")
    parser.add_argument("--families", nargs="*", default=[])
    parser.add_argument("--seeds", default="5")
    parser.add_argument("--first-seed", default="0")
    args = parser.parse_args()
    options = [*args.families, "--seeds", args.seeds, "--first-seed", args.first_seed]
    old, new = measure(args.old, options), measure(args.new, options)
    both = pd.concat({"old": old, "new": new, "change": new - old}, axis=1).swaplevel(axis=1)
    print(both[FIGURES].round(3).to_string())
