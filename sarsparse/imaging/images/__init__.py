"""Linear images: backprojection of a look or of a wide angle, and the point-spread function."""
