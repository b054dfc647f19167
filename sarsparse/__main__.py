"""``python -m sarsparse``."""

from sarsparse.cli import main

main(prog_name="sarsparse")
