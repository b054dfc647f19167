"""Numbers and lists as they are written in a sentence."""

from collections.abc import Sequence
from math import floor, log10

_NUMERALS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def percent(probability: float) -> str:
    """In whole percent, never rounded to a certainty."""
    if 0.005 < probability < 0.995:
        return f"{probability:.0%}"
    return "under 1%" if probability < 0.5 else "over 99%"


def metres(radius: float, *lengths: float) -> str:
    """One length, or a position in brackets, to about a tenth of the match `radius`."""
    digits = max(1 - floor(log10(radius)), 0)
    text = ", ".join(f"{length:z.{digits}f}" for length in lengths)
    return f"{text} m" if len(lengths) == 1 else f"({text}) m"


def counted(count: int, noun: str) -> str:
    """Such as "no lines", "one line" or "1,200 lines"."""
    plural = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{_NUMERALS[count] if count < len(_NUMERALS) else format(count, ',')} {noun}{plural}"


def listed(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
