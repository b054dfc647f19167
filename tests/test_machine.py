import os
import platform
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from sarsparse._machine import provide_caches

PAGE_FAULTS = """
import resource, sys, numpy as np
from sarsparse._machine import keep_freed_memory
if sys.argv[1] == "kept":
    keep_freed_memory()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(20):
    [np.ones(1 << 18) for _ in range(8)]
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(os.name != "posix", reason="other systems always have a writable profile")
def test_without_a_home_kernels_go_to_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", numba.config.CACHE_DIR)

    def chosen():
        monkeypatch.setattr(os, "environ", {"HOME": os.devnull})
        provide_caches()
        return Path(os.environ["NUMBA_CACHE_DIR"]).parent

    folder = chosen()
    assert folder == chosen() and folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert chosen() != folder


@pytest.mark.skipif(os.name != "posix", reason="other systems always have a writable profile")
def test_the_api_finds_that_folder_too_even_after_numba_is_imported(tmp_path):
    command = [sys.executable, "-c", "import numba, sarsparse; print(numba.config.CACHE_DIR)"]
    said = subprocess.check_output(command, env={"HOME": os.devnull, "TMPDIR": str(tmp_path)}, text=True)
    assert Path(said.strip()).parents[1] == tmp_path


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the saving is particular to glibc")
def test_keeping_freed_memory_still_spares_page_faults(monkeypatch):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)  # a Dask cluster leaves it set
    kept, returned = (
        int(subprocess.check_output([sys.executable, "-c", PAGE_FAULTS, how])) for how in ("kept", "returned")
    )
    assert kept < returned / 4
