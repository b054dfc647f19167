"""The ways in which MATLAB saves a file."""

from functools import partial

import h5py
import numpy as np
from scipy.io import savemat


def save_v73(path, variables):
    """As MATLAB does: HDF5 behind a text header, axes reversed, complex numbers as a compound type."""

    def put(group, items):
        for name, value in items.items():
            if isinstance(value, dict):
                put(group.create_group(name), value)
                continue
            value = np.array([ord(letter) for letter in value], "u2") if isinstance(value, str) else value
            array = np.ascontiguousarray(np.atleast_2d(value).T)
            if np.iscomplexobj(array):
                array = array.view([("real", array.real.dtype), ("imag", array.real.dtype)])
            group.create_dataset(name, data=array, compression="gzip")

    with h5py.File(path, "w", userblock_size=512) as file:
        put(file, variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVERS = {"plain": savemat, "compressed": partial(savemat, do_compression=True), "v7.3": save_v73}
