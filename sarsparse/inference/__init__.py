"""The scatterers of one look. `search.solve` is the way in.

Positions here are apparent positions in the look's frame (see `dictionary.spotlight`), and scores are
natural logarithms of probability ratios.
"""
