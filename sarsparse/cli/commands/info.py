"""``sarsparse info``."""

from sarsparse.cli.inputs import Data
from sarsparse.cli.terminal import say
from sarsparse.io.summary import describe


def run(data: Data) -> None:
    say(str(describe(data.load())))
