"""Exact marginals of a chain of unknowns, each tied to the next: the forward–backward algorithm."""

from collections.abc import Callable, Sequence

import numpy as np

# Takes the number of a link, weights over the states at one end, and whether that end is the earlier one.
Carry = Callable[[int, np.ndarray, bool], np.ndarray]


def marginals(log_weights: Sequence[np.ndarray], carry: Carry) -> list[np.ndarray]:
    """For each unknown, the ln total weight of the chains that pass through each of its states.

    Args:
        log_weights: for each unknown, (state,) ln weights of its own.
        carry: gives the weights at the other end of a link.
    """

    def across(link: int, log: np.ndarray, forward: bool) -> np.ndarray:
        top = log.max()
        return top + np.log(carry(link, np.exp(np.maximum(log - top, -200)), forward))

    before, after = [0 * log_weights[0]], [0 * log_weights[-1]]
    links = range(len(log_weights) - 1)
    for link in links:
        before.append(across(link, before[-1] + log_weights[link], True))
    for link in reversed(links):
        after.append(across(link, after[-1] + log_weights[link + 1], False))
    return [own + past + future for own, past, future in zip(log_weights, before, after[::-1], strict=True)]
