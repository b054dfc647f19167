import pytest

import sarsparse as ss


@pytest.mark.parametrize("call", [ss.reconstruct, ss.spotlights])
def test_an_unknown_option_is_named_with_the_nearest_that_exists(call, ph, grid):
    with pytest.raises(ss.InputError, match=r"no option 'lookwidth'\. Did you mean look_width\?.* workers"):
        call(ph, grid, lookwidth=3)
    with pytest.raises(ss.InputError, match="progress must be True, or a function"):
        call(ph, grid, progress="yes")


def test_progress_true_counts_the_looks_of_every_long_call(ph, grid, scene, capsys):
    for call in (
        lambda progress: ss.reconstruct(ph, grid, workers=1, progress=progress),
        lambda progress: ss.spotlights(ph, grid, workers=1, progress=progress),
        lambda progress: ss.image(ph, grid, progress=progress),
        lambda progress: ss.calibrate(ph, scene[2], progress=progress),
    ):
        call(True)
        assert capsys.readouterr().err.endswith("3 of 4 looks\r4 of 4 looks\n")
    ss.spotlights(ph, grid, workers=1, progress=False)
    assert not capsys.readouterr().err
