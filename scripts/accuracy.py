"""Accuracy of `reconstruct` on simulated scenes, beside the L1 baseline.

python scripts/accuracy.py [FAMILY ...] [--seeds 5] [--first-seed 0] [--l1-seeds 1] [--csv FILE]
"""

import argparse
import time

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


def study(name: str, seeds: range, l1_seeds: int) -> dict[str, float]:
    """The pooled figures of a family, and the CPU time of one of its looks."""
    truths, tables, kept, seconds = [], [], [], 0.0
    for seed in seeds:
        ph, truth = make(FAMILIES[name], seed)
        if not truths:
            ss.reconstruct(ph, BOX)  # so that compiling is not timed
        start = time.process_time()
        result = ss.reconstruct(ph, BOX)
        seconds += time.process_time() - start
        truths.append(truth)
        tables.append(ss.scatterer_table(result))
        if len(kept) < l1_seeds:
            kept.append((ph, truth))
    return scores(truths, tables) | {"seconds": seconds / len(seeds)} | (best_l1(kept) if kept else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--l1-seeds", type=int, default=0)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--csv", help="also write the table here")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    table = pd.DataFrame({name: study(name, seeds, args.l1_seeds) for name in args.families}).T
    print(table.round(3).to_string())
    if args.csv:
        table.to_csv(args.csv)
