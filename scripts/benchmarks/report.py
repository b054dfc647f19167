"""Writing every output of a result: the tables, the cloud, its picture and the report."""

import tempfile
import timeit
from functools import partial

import sarsparse as ss


def run(quick: bool = False) -> list[dict]:
    result = ss.reconstruct(*ss.demo_data((0, 20) if quick else (0, 360)))
    with tempfile.TemporaryDirectory() as folder:
        seconds = min(timeit.repeat(partial(ss.write_outputs, result, folder), number=1, repeat=4)[1:])
    path = f"ss.write_outputs, {result.sizes['look']} looks and {result.sizes['scatterer']} rows"
    return [{"path": path, "seconds": seconds}]
