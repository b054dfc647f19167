"""The scatterers of one look. `search.solve` is the way in, and `objective` says what it maximises.

Positions are as in `sarsparse.model`. Scores are natural logarithms of probability ratios, in *nats*. The
*energy* of a scatterer is the misfit that it removes, which is its SNR summed over the channels.
"""
