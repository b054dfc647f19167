"""Which returns are odd and which even: the branch of the channel phase, settled over a whole run.

The returns of a look give the phase of VV over HH only up to half a turn. Branch 0 is the solver's choice,
and branch 1 the other. The phase drifts slowly round the circle and is the same for every target, so the
looks form a chain, and evidence in any of them counts for all.

The evidence is weighed under four kinds of scene: the three of `foot`, and ground whose HH and VV are
correlated. One kind holds for the whole run, so that chance patterns in many looks cannot add up. That a
radar's channel phase is usually near zero is the last resort: it is not used where the ground can decide.
"""

import numpy as np

from sarsparse.fusion.chain import marginals

# For each kind of scene: its prior probability, and whether it leans on the radar's being nearly calibrated.
_SCENES = [(0.45, True), (0.15, True), (0.2, False), (0.2, False)]
_HIDDEN = 0.3  # probability that a look shows nothing of what the scene has
_NEAR_ZERO = [(0.25, 0.1), (0.6, 0.5)]  # weights and rms, rad, of the channel phase; the rest is uniform
_DRIFT = 0.03  # rad rms of its change from look to look, for each degree between them
_JUMP = 1e-3  # probability that it is unrelated to the last look's


def _bell(phase: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """(..., branch) density, over the uniform one, of a wrapped normal at `phase` and half a turn from it."""
    images = phase[..., None, None] + np.pi * np.array([[0], [1]]) + 2 * np.pi * np.arange(-2, 3)
    sigma = np.minimum(sigma, 3)[..., None, None]
    return (np.sqrt(2 * np.pi) / sigma * np.exp(-0.5 * np.minimum((images / sigma) ** 2, 200))).sum(axis=-1)


def branch_probabilities(
    azimuth: np.ndarray, phase: np.ndarray, error: np.ndarray, evidence: np.ndarray
) -> np.ndarray:
    """(look,) probability that the solver's branch is the right one.

    Args:
        azimuth: (look,) degrees, in the order of the chain.
        phase, error: (look,) the solver's channel phase and its standard error, rad.
        evidence: (look, scene, branch) ln Bayes factors against a scene that tells nothing.
    """
    spread = np.sqrt(error[1:] ** 2 + error[:-1] ** 2 + (_DRIFT * (np.diff(azimuth) % 360 + 1)) ** 2)
    links = _bell(np.diff(phase), spread) + _JUMP
    links /= links.sum(axis=1, keepdims=True)

    def chained(log_weights: np.ndarray) -> np.ndarray:
        def carry(link: int, weights: np.ndarray, _: bool) -> np.ndarray:
            return links[link, 0] * weights + links[link, 1] * weights[::-1]

        return np.array(marginals(list(log_weights), carry))

    density = sum(weight * _bell(phase, np.hypot(rms, error)) for weight, rms in _NEAR_ZERO)
    # There is one radar, so the looks share one prior between them.
    near_zero = np.log(density + 1 - sum(weight for weight, _ in _NEAR_ZERO)) / len(phase)
    by_scene = []
    for (chance, leans), shown in zip(_SCENES, evidence.swapaxes(0, 1), strict=True):
        prior = near_zero * leans
        total = chained(prior + np.logaddexp(np.log(_HIDDEN), np.log(1 - _HIDDEN) + shown))
        if not leans:  # at least one look must show it
            total += np.log(np.maximum(-np.expm1(len(phase) * np.log(_HIDDEN) - total), 1e-30))
        by_scene.append(np.log(chance) + total - np.logaddexp.reduce(chained(prior)[0]))
    joint = np.logaddexp.reduce(by_scene)
    return np.exp(joint[:, 0] - np.logaddexp.reduce(joint, axis=1))
