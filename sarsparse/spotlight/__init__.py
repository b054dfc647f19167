"""The point-scatterer model: spotlighting to a box, and the dictionary over its voxels."""
