"""Accuracy of `reconstruct` on simulated scenes, beside the L1 baseline.

python scripts/accuracy.py [FAMILY ...] [--seeds 5] [--l1-seeds 1]
"""

import argparse

import pandas as pd
from scene_families import BOX, FAMILIES, make, scores

import sarsparse as ss

L1_PENALTIES = (0.005, 0.02, 0.06)


def best_l1(scenes: list) -> dict[str, float]:
    """The L1 baseline with λ and its strength threshold picked using the truth."""
    truths, tried = [truth for _, truth in scenes], []
    for penalty in L1_PENALTIES:
        tables = [
            ss.scatterer_table(ss.reconstruct(ph, BOX, method="l1", l1_penalty=penalty)) for ph, _ in scenes
        ]
        for depth in range(10, 60, 2):
            tried.append(
                scores(truths, [table[table.snr_db > table.snr_db.max() - depth] for table in tables])
            )
    best = max(tried, key=lambda figures: figures["f1"])
    return {"l1_f1": best["f1"], "l1_rms_cm": best["rms_cm"]}


def study(name: str, seeds: int, l1_seeds: int) -> dict[str, float]:
    truths, tables, kept = [], [], []
    for seed in range(seeds):
        ph, truth = make(FAMILIES[name], seed)
        truths.append(truth)
        tables.append(ss.scatterer_table(ss.reconstruct(ph, BOX)))
        kept += [(ph, truth)] * (seed < l1_seeds)
    return scores(truths, tables) | (best_l1(kept) if kept else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--l1-seeds", type=int, default=0)
    args = parser.parse_args()
    rows = {name: study(name, args.seeds, args.l1_seeds) for name in args.families}
    print(pd.DataFrame(rows).T.round(3).to_string())
