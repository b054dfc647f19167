"""Readers and writers, one file to a format. Every reader returns `sarsparse.phase_history.build(...)`."""
