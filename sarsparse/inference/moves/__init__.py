"""Moves propose scatterers to remove and to add. `objective` judges what they propose.

births    new scatterers at the peaks of the residual
heights   the same range and cross-range at another height
merges    one scatterer for a close pair
kinds     another kind for a chain of scatterers, and points for a scatterer with an extent
"""
