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
from scipy.spatial.distance import cdist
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


def collection(seed: int) -> Collection:
    rng = np.random.default_rng(seed)
    shape = str(rng.choice(SHAPES))
    carrier = rng.choice([5.4e9, 9.6e9, 35e9, 77e9])
    frequency = carrier * (1 + rng.uniform(0.04, 0.12) * np.linspace(-0.5, 0.5, SAMPLES))
    cell = C / 2 / np.ptp(frequency)
    size = rng.uniform(6, 9, 3) * cell
    near = rng.random() < 0.5
    distance = np.linalg.norm(size) * (rng.uniform(1.8, 12) if near else 10 ** rng.uniform(2, 5))

    span = C / carrier / 2 / cell * rng.uniform(0.7, 1.5)  # rad
    passes = int(rng.integers(8, 17) if shape == "planar" else rng.choice([1, 1, 5, 6, 8]))
    places = np.arange(passes) + rng.uniform(-0.35, 0.35, passes) * (shape != "planar")
    gap = C / carrier / 2 / np.linalg.norm(size) * rng.uniform(0.3, 0.8)  # rad; the box holds no exact alias
    pulses = int(rng.integers(28, 48))
    antenna = distance * tracks(
        rng, shape, span * np.linspace(-0.5, 0.5, pulses), gap * (places - places.mean())
    )
    words = [shape, "near" if near else "far", "one pass" if passes == 1 else "several passes"]

    center = rng.uniform(-1, 1, 3) * cell
    points = np.empty((0, 3))
    while len(points) < 3:
        point = center + rng.uniform(-0.42, 0.42, 3) * size
        if passes == 1:  # on the plane that such a track is solved on
            normal = abs(np.cross(antenna[0, 0] - center, antenna[0, -1] - center))
            step = antenna[0, -1] - antenna[0, 0]
            level = normal[2] > 0.1 * np.linalg.norm(normal) and abs(step[2]) < np.hypot(*step[:2])
            point[2 if level else normal.argmax()] = 0
        points = (
            np.vstack([points, point]) if cdist([point], points).min(initial=np.inf) > 2 * cell else points
        )

    numbers = np.repeat(np.arange(passes) + 1, pulses).reshape(passes, pulses)
    kept = np.ones((passes, pulses), bool)
    if rng.random() < 0.5:
        words.append("gaps")
        for row in kept:
            first = rng.integers(pulses)
            row[first : first + rng.integers(pulses // 6)] = False
        kept &= rng.random(kept.shape) > 0.04
    if rng.random() < 0.3:
        antenna[1::2], kept[1::2] = antenna[1::2, ::-1].copy(), kept[1::2, ::-1].copy()
    antenna, arrays = antenna[kept], {"phase_sign": -1}
    if rng.random() < 0.5:
        arrays["pass_id"] = numbers[kept]
    else:
        words.append("not numbered")
    reference = np.linalg.norm(antenna, axis=1)
    if rng.random() < 0.25:
        words.append("no motion compensation")
        reference = arrays["reference_range"] = 0 * reference
    if rng.random() < 0.25:
        words.append("notch")
        frequency = np.delete(frequency, rng.integers(4, SAMPLES - 8) + np.arange(rng.integers(1, 4)))

    shape_of_signal = len(antenna), len(frequency)
    gains = (
        10 ** (rng.uniform(28, 42, 3) / 20)
        * np.exp(2j * np.pi * rng.random(3))
        / np.prod(shape_of_signal) ** 0.5
    )
    delays = cdist(antenna, points) - reference[:, None]
    signal = np.exp(-4j * np.pi / C * frequency[:, None] * delays[:, None]) @ gains
    signal += rng.normal(scale=0.5**0.5, size=(*shape_of_signal, 2)) @ [1, 1j]
    arrays |= {"signal": signal, "frequency": frequency, "antenna": antenna}
    return Collection(words, arrays, ss.Grid(center, size), points, 0.62 * cell)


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
