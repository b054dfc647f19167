"""Many looks into one target. `cloud.fuse` is the way in."""
