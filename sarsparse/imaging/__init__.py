"""Image formation: backprojection, calibration, the scatterers of a look, the looks of a circle."""
