"""A point: one spherical wave, with no parameters of its own."""

from sarsparse.model.scatterers.kind import Kind


class Point(Kind):
    """Everything that `Kind` does by default."""

    name = "point"
