"""Tests of the best support's residual, for signs that the model does not suit the data."""

import numpy as np
from scipy.special import gammainccinv

from sarsparse.bayes.data import Channels, Data
from sarsparse.bayes.mixture import Mixture
from sarsparse.bayes.prior import Prior

FALSE_ALARMS = 1e-6  # of each chi-square test
LEAST_OFFSET = 0.1  # of the residual's energy, from which a constant in it is worth a word


def residual_doubts(channels: Channels, data: Data, prior: Prior, mixture: Mixture) -> list[str]:
    columns, values = mixture.problem.columns[mixture.best], mixture.problem.amplitudes(mixture.best)
    # By the normal equations, AᴴA x falls short of Aᴴy by the pull of the prior.
    centres = prior.means[mixture.problem.mean_index[mixture.best]]
    signal_var = np.broadcast_to(prior.signal_var, data.correlation.shape)[:, columns]
    fitted = data.correlation[:, columns] - prior.noise_var[:, None] * (values - centres) / signal_var
    misfit = (data.misfit(columns, values, fitted) / prior.noise_var).sum()

    doubts = []
    if misfit > _chi_square_limit(data, data.samples.sum()):
        doubts.append("the best support leaves more of y unexplained than noise_var allows")
    limit = max(_chi_square_limit(data, data.channels), LEAST_OFFSET * misfit)
    # The residual itself costs a product with A, so y is looked at first.
    if (
        _offset(channels.vectors, prior) > limit
        and _offset(channels.residuals(columns, values), prior) > limit
    ):
        doubts.append("y has an offset that no column explains: add a column of ones that is always in")
    return doubts


def _chi_square_limit(data: Data, samples: int) -> float:
    """The energy, in noise variances, that so many samples of noise nearly never reach."""
    return float(gammainccinv(data.half * samples, FALSE_ALARMS) / data.half)


def _offset(vectors: list[np.ndarray], prior: Prior) -> float:
    """The energy of the vectors' means, in noise variances."""
    return float(
        (np.array([abs(vector.sum()) ** 2 / len(vector) for vector in vectors]) / prior.noise_var).sum()
    )
