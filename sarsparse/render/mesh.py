"""A CAD model to show with the cloud."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sarsparse.errors import InputError
from sarsparse.io.files import reading

MAX_FACES = 500_000


class Mesh(NamedTuple):
    """Triangles in the data's frame."""

    vertices: np.ndarray  # (vertex, 3) m
    faces: np.ndarray  # (face, 3) indices


def as_mesh(mesh: Any) -> Mesh | None:
    """From a file that trimesh reads, a pair (vertices, faces), or an object with those attributes."""
    if mesh is None:
        return None
    if isinstance(mesh, str | os.PathLike):
        try:
            from trimesh import load_mesh
        except ImportError as error:
            raise InputError("reading a mesh file needs trimesh: pip install 'sarsparse[mesh]'") from error
        path = Path(mesh).expanduser()
        with reading(path, "a mesh, such as STL, OBJ or PLY"), path.open("rb") as file:
            return _checked(load_mesh(file, path.suffix[1:].lower()))
    return _checked(mesh)


def _checked(mesh: Any) -> Mesh:
    try:
        vertices, faces = (mesh.vertices, mesh.faces) if hasattr(mesh, "faces") else mesh
        vertices, faces = np.asarray(vertices, float), np.asarray(faces)
        valid = vertices[faces].shape[1:] == (3, 3) and np.isfinite(vertices).all() and faces.min() >= 0
    except (IndexError, TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError("a mesh needs (n, 3) finite vertices in metres, and (m, 3) indices of triangles")
    if len(faces) > MAX_FACES:
        raise InputError(f"the mesh has {len(faces):,} triangles and the limit is {MAX_FACES:,}: simplify it")
    return Mesh(vertices, faces)
