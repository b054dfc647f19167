"""How far each pass's image lies from the others', by the correlation of their magnitudes.

A track that is further away than recorded moves the image in range. One whose error changes along the track
moves it in cross-range.
"""

import numpy as np
from scipy.fft import fftfreq, irfft2, next_fast_len, rfft2, rfftfreq

from sarsparse._trig import phasor
from sarsparse.spotlight.aiming import GUARD_CELLS
from sarsparse.spotlight.pass_images import PIXELS_A_CELL, PassImages

FINE = 0.1  # cells; smaller lags are left to the solver, which measures them by phase slopes
LAG_ERROR = 0.05  # cells; scatterers that share a cell make the magnitudes differ by about this

_KNEE = 4.0  # times the typical power, above which the images are compressed
_FAR_SIDELOBES = 1e-3  # of the brightest pixel's power, below which they are not
_CORRELATED = 6.0  # standard errors by which a pass must resemble the others for its lag to be told
_NUDGES = np.linspace(-0.75, 0.75, 31)  # pixels round the best whole one


def image_lags(images: PassImages) -> np.ndarray:
    """(2, pass) m by which each image lies further away, and further back along the track, than most.

    It is zero for a pass that resembles the others too little.
    """
    # The logarithm keeps one bright scatterer, whose height moves it too, from speaking for the whole scene.
    power, tiny = images.power.sum(axis=0), np.finfo(np.float32).tiny
    knee = _KNEE * np.median(power[:, ::2, ::2], axis=(1, 2)) + _FAR_SIDELOBES * power.max(axis=(1, 2))
    magnitude = np.log1p(power / (knee[:, None, None] + tiny))
    magnitude -= magnitude.mean(axis=(1, 2), keepdims=True)
    magnitude /= np.sqrt((magnitude**2).sum(axis=(1, 2), keepdims=True)) + tiny
    contrast = np.square(magnitude**2).sum(axis=(1, 2))

    reach = int(GUARD_CELLS * PIXELS_A_CELL)
    shape = tuple(next_fast_len(size + reach, real=True) for size in magnitude.shape[1:])
    spectra = rfft2(magnitude, shape)
    rates = 2 * np.pi * fftfreq(shape[0]), 2 * np.pi * rfftfreq(shape[1])  # rad a pixel

    # Each pass is matched first with the clearest, and then with all the others together.
    lags, _ = _best_lags(spectra * spectra[contrast.argmax()].conj(), shape, rates, reach)
    moved = (
        spectra
        * phasor(-np.outer(lags[0], rates[0]))[..., None]
        * phasor(-np.outer(lags[1], rates[1]))[:, None]
    )
    final, match = _best_lags(spectra * (moved.sum(axis=0) - moved).conj(), shape, rates, reach)

    cells = magnitude[0].size * images.independence
    told = match * np.sqrt(cells / max(len(match) - 1, 1)) > _CORRELATED
    if not told.any():
        return np.zeros_like(final)
    pixel = images.spot.view.resolution[:2, None] / PIXELS_A_CELL
    return (final - np.median(final[:, told], axis=1, keepdims=True)) * told * pixel


def _best_lags(
    cross: np.ndarray, shape: tuple[int, ...], rates: tuple[np.ndarray, np.ndarray], reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """The (2, pass) lags, pixels, at which correlations with these spectra peak, and the (pass,) peaks."""
    whole = np.arange(-reach, reach + 1)
    near = irfft2(cross, shape)[:, -whole[:, None], -whole].reshape(len(cross), -1)
    coarse = whole[np.array(np.divmod(near.argmax(axis=1), len(whole)))]
    trials = coarse[..., None] + _NUDGES
    by_row, by_column = (phasor(-trial[..., None] * rate) for trial, rate in zip(trials, rates, strict=True))
    by_column[..., 1:] *= 2  # for the half of the spectrum that is not held
    fine = (by_row @ cross @ by_column.mT).real.reshape(len(cross), -1)
    nudges = _NUDGES[np.array(np.divmod(fine.argmax(axis=1), len(_NUDGES)))]
    return coarse + nudges, near.max(axis=1)
