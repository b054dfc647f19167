"""Moves: each proposes scatterers to remove and to add."""
