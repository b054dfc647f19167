"""Random small collections of every shape, each with a few planted points, solved with default settings.

    python scripts/geometries.py [--count 1000] [--first 0]

A collection comes out `right` if every point has a likely row where it belongs and no certain row is wrong;
`vague` if no certain row is wrong and every point has a row, but the data leaves some of them in doubt;
`refused` if an InputError says why; and otherwise `wrong`. All the data is simulated here.
"""

import argparse
import re
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

import sarsparse as ss

C = 299_792_458.0
SHAPES = ("circular", "straight", "planar", "upright")
SAMPLES = 32


@dataclass
class Collection:
    """What `ss.from_arrays` and `ss.reconstruct` are given, and the truth."""

    words: list[str]  # what kind it is
    arrays: dict
    box: ss.Grid
    points: np.ndarray  # (point, 3) m
    radius: float  # m, within which a row is right


def toward(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """(..., 3) unit vectors, from angles in radians."""
    parts = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)
    return np.stack(np.broadcast_arrays(*parts), -1)


def tracks(rng: np.random.Generator, shape: str, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """(pass, pulse, 3) positions at about unit range, for angles along and across the tracks in radians."""
    azimuth = rng.choice([rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2])
    if shape == "circular":
        elevation = np.radians(rng.uniform(0, 65))
        return toward(azimuth + along / np.cos(elevation), elevation + across[:, None])
    elevation = {
        "straight": np.radians(rng.uniform(0, 70)),
        "planar": rng.choice([0, np.pi / 2, -np.pi / 2, rng.uniform(-1.5, 1.5)]),
        "upright": rng.choice([0, rng.uniform(-0.5, 1.2)]),
    }[shape]
    roll = {"straight": 0, "planar": rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]), "upright": np.pi / 2}
    squint = rng.uniform(-0.5, 0.5) * (shape == "straight")
    local = np.stack(np.broadcast_arrays(1 + squint * along, along, across[:, None]), -1)
    return local @ Rotation.from_euler("xyz", [roll[shape], -elevation, azimuth]).as_matrix().T


def planted(rng: np.random.Generator, box: ss.Grid, antenna: np.ndarray, apart: float) -> np.ndarray:
    """(3, 3) points in the box. With one track, they lie on the plane that such a track is solved on."""
    center, track = np.array(box.center), antenna[0]
    normal, chord = abs(np.cross(track[0] - center, track[-1] - center)), track[-1] - track[0]
    level = normal[2] > 0.1 * np.linalg.norm(normal) and abs(chord[2]) < np.hypot(*chord[:2])
    while True:
        points = center + rng.uniform(-0.42, 0.42, (3, 3)) * box.size
        if len(antenna) == 1:
            axis = 2 if level else normal.argmax()
            points[:, axis] = np.clip(0, *box.corners[[0, -1], axis])
        if pdist(points).min() > apart:
            return points


def collection(seed: int) -> Collection:
    rng = np.random.default_rng(seed)
    words = [shape := str(rng.choice(SHAPES))]

    def perhaps(word: str, chance: float, otherwise: str = "") -> bool:
        chosen = rng.random() < chance
        words.extend([word] if chosen else [otherwise] if otherwise else [])
        return chosen

    carrier = rng.choice([5.4e9, 9.6e9, 35e9, 77e9])
    frequency = carrier * (1 + rng.uniform(0.04, 0.12) * np.linspace(-0.5, 0.5, SAMPLES))
    cell = C / 2 / np.ptp(frequency)
    size = rng.uniform(6, 9, 3) * cell
    depth = np.linalg.norm(size)
    distance = depth * (rng.uniform(1.8, 12) if perhaps("near", 0.5, "far") else 10 ** rng.uniform(2, 5))

    span, pulses = C / carrier / 2 / cell * rng.uniform(0.7, 1.5), int(rng.integers(28, 48))  # rad
    if perhaps("wide", 0.15):
        span, pulses = 3 * span, 3 * pulses
    gap = C / carrier / 2 / depth * rng.uniform(0.3, 0.8)  # rad; the box holds no exact alias
    if shape == "planar":
        places = np.arange(rng.integers(8, 17))
    elif perhaps("one pass", 0.35):
        places = np.zeros(1)
    else:
        places = np.arange(passes := rng.integers(5, 9)) + rng.uniform(-0.35, 0.35, passes)
        gap /= rng.uniform(3, 10) if perhaps("coarse in height", 0.25) else 1
    along, across = span * np.linspace(-0.5, 0.5, pulses), gap * (places - places.mean())
    antenna = distance * tracks(rng, shape, along, across)

    scene = np.zeros(3)  # the point that the radar is aimed at
    if perhaps("origin at the antenna", 0.15 * ("near" in words)):
        scene = -antenna.mean(axis=(0, 1)) * [1, 1, rng.integers(2)]
    antenna += scene
    box = ss.Grid(scene + rng.uniform(-1, 1, 3) * cell, size)
    points = planted(rng, box, antenna, 2 * cell)

    kept = np.ones(antenna.shape[:2], bool)
    if perhaps("gaps", 0.5):
        for row in kept:
            first = rng.integers(pulses)
            row[first : first + rng.integers(pulses // 6)] = False
        kept &= rng.random(kept.shape) > 0.04
    if perhaps("back and forth", 0.3):
        antenna[1::2] = antenna[1::2, ::-1].copy()
    if perhaps("notch", 0.25):
        frequency = np.delete(frequency, rng.integers(4, SAMPLES - 8) + np.arange(rng.integers(1, 4)))
    antenna = antenna[kept]
    reference = np.linalg.norm(antenna - scene, axis=1)
    reference *= not perhaps("no motion compensation", 0.25 * (not scene.any()))

    signal = rng.normal(scale=0.5**0.5, size=(len(antenna), len(frequency), 2)) @ [1, 1j]
    gains = 10 ** (rng.uniform(28, 42, 3) / 20) * np.exp(2j * np.pi * rng.random(3)) / signal.size**0.5
    delays = cdist(antenna, points) - reference[:, None]
    signal += np.exp(-4j * np.pi / C * frequency[:, None] * delays[:, None]) @ gains
    arrays = {"signal": signal, "frequency": frequency, "antenna": antenna, "reference_range": reference}
    arrays |= {"phase_sign": -1, "pass_id": 1 if perhaps("not numbered", 0.5) else np.nonzero(kept)[0]}
    return Collection(words, arrays, box, points, 0.62 * cell)


def outcome(case: Collection) -> tuple[str, str]:
    """`right`, `vague`, `refused` or `wrong`, and the particulars."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ss.NoHeightWarning)
            warnings.simplefilter("error", RuntimeWarning)
            table = ss.cloud_table(ss.reconstruct(ss.from_arrays(**case.arrays), case.box, workers=1))
    except ss.InputError as error:
        return "refused", str(error)
    except Exception as error:  # a crash is counted, and the study goes on
        return "wrong", f"{type(error).__name__}: {error}"
    distance = cdist(case.points, table[["x", "y", "z"]].to_numpy(float))
    close, chance = distance < case.radius, table["probability"].to_numpy()
    ghosts = np.count_nonzero(~close.any(axis=0) & (chance >= 0.95))
    likely = np.count_nonzero((close & (chance >= 0.5)).any(axis=1))
    sigma = np.linalg.norm(np.nan_to_num(table[["sigma_x", "sigma_y", "sigma_z"]].to_numpy(float)), axis=1)
    listed = (distance < case.radius + 3 * sigma).any(axis=1).all()
    verdict = "wrong" if ghosts or not listed else "right" if likely == len(case.points) else "vague"
    return verdict, f"{likely} of {len(case.points)} found, {ghosts} certain rows wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    counts: dict[str, Counter] = {}
    causes: Counter = Counter()
    for seed in range(args.first, args.first + args.count):
        case = collection(seed)
        verdict, particulars = outcome(case)
        for word in ["all", *case.words]:
            counts.setdefault(word, Counter())[verdict] += 1
        if verdict == "refused":
            causes[re.sub(r"-?\d[\d.e+-]*", "N", particulars)] += 1
        elif verdict != "right":
            print(f"seed {seed} ({', '.join(case.words)}) is {verdict}: {particulars}", flush=True)

    verdicts = ("right", "vague", "refused", "wrong")
    print(f"\n| Collections | {' | '.join(verdicts).title()} |\n|---|---|---|---|---|")
    for word, count in counts.items():
        print(f"| {word} | {' | '.join(str(count[verdict]) for verdict in verdicts)} |")
    print("", *(f"{count} refused: {cause}" for cause, count in causes.most_common()), sep="\n")


if __name__ == "__main__":
    main()
