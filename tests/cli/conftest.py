"""The commands are tried on the pipeline's own small scene."""

from pipeline.conftest import assert_same_rows, cli, folder, grid, ph, scene, solved, unbroken  # noqa: F401
