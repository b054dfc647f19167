"""The kinds of scatterer."""
