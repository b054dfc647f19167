import numpy as np
import pytest

import sarsparse as ss
from sarsparse.spotlight.imager import Imager
from sarsparse.spotlight.samples import spotlight


@pytest.mark.parametrize("heights", [np.linspace(-0.2, 1.0, 7), np.array([0.3])])
def test_image_is_the_direct_sum_to_a_few_percent(heights):
    scene = {"x": [0.9, -1.0], "y": [-0.8, 0.4], "z": [0.3, 0.9], "snr_db": 40}
    ph = ss.simulate(scene, ss.Radar(samples=64, pulses_per_degree=12), (40, 45))
    spot = spotlight(ph, ss.Grid((0, 0, 0), (2, 2, 2)))
    axes = [np.linspace(-1, 1, 14), np.linspace(-0.8, 0.6, 9), heights]
    (stack,) = spot.stacks
    places = np.stack(np.meshgrid(*axes, indexing="ij"), -1) @ spot.view.frame.T
    direct = (
        np.exp(-1j * places @ stack.wavevectors.reshape(-1, 3).T) @ (stack.weights * stack.samples[1]).ravel()
    )
    imager = Imager(spot, spot.view.frame.T, axes)
    image = np.sqrt(imager.power(imager.transform([stack.samples], 1)))
    assert abs(image - abs(direct)).max() < 0.02 * abs(direct).max()
