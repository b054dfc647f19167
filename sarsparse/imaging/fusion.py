"""The name under which version 0.1.0 released `sarsparse.fuse`."""

from sarsparse.fusion.cloud import fuse

__all__ = ["fuse"]
