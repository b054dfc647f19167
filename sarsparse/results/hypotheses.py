"""The ranked hypotheses of each look, and how each differs from the best."""

from dataclasses import dataclass
from math import dist

import numpy as np
import xarray as xr

from sarsparse.results.explanations import SIDELOBE, Member, Sight, members_of, sights_of
from sarsparse.results.shapes import label
from sarsparse.results.wording import counted, listed

_MOST_SPELLED = 3  # changes that are named one by one


@dataclass(frozen=True)
class Hypothesis:
    """One whole scene that explains a look."""

    rank: int  # from 1
    probability: float
    log_odds: float  # ln odds against the best
    count: int  # of scatterers in the box
    difference: str  # from the best, in words


def ranked_hypotheses(result: xr.Dataset, most: int) -> dict[int, list[Hypothesis]]:
    """Up to `most` for each look number, best first, less those that repeat a better one within the box."""
    members, groups = members_of(result), result["component_group"].values
    inside = np.array([member.inside for member in members], bool)
    matters = inside | np.isin(groups, result["group"].values)
    present, looks = result["component_member"].values, result["component_look"].values
    chances, log_odds = result["hypothesis_probability"].values, result["hypothesis_log_odds"].values

    ranked: dict[int, list[Hypothesis]] = {}
    for place, (look, sight) in enumerate(sights_of(result).items()):
        own = np.flatnonzero((looks == look) & matters)
        first_rank: dict[bytes, int] = {}
        for rank in np.flatnonzero(np.isfinite(log_odds[place])).tolist():
            first_rank.setdefault((present[own, rank] & inside[own]).tobytes(), rank)
        ranked[look] = []
        for rank in list(first_rank.values())[:most]:
            has, best = present[own, rank], present[own, 0]
            added, dropped = ([members[index] for index in own[some]] for some in (has & ~best, best & ~has))
            words = _difference(sight, added, dropped, groups) if rank else "The best hypothesis"
            chance, odds = float(chances[place, rank]), float(log_odds[place, rank])
            ranked[look].append(Hypothesis(rank + 1, chance, odds, int(inside[own][has].sum()), words))
    return ranked


def _difference(sight: Sight, added: list[Member], dropped: list[Member], groups: np.ndarray) -> str:
    changes, left = [], list(dropped)
    for new in added:
        kin = (old for old in left if groups[old.component] == groups[new.component])
        if old := next((old for old in kin if old.kind == new.kind), None):
            left.remove(old)
            changes.append(f"moves {_named(sight, old, 'the')} {_destination(sight, old, new)}")
        else:
            changes.append(f"adds {_named(sight, new, 'a')}")
    changes += [f"drops {_named(sight, old, 'the')}" for old in left]
    if len(changes) > _MOST_SPELLED + 1:
        changes[_MOST_SPELLED:] = ["makes " + counted(len(changes) - _MOST_SPELLED, "more change")]
    words = listed(changes)
    return words[0].upper() + words[1:]


def _named(sight: Sight, member: Member, article: str) -> str:
    extent = f"{sight.metres(member.extent)} " if member.extent else ""
    return f"{article} {extent}{label(member.kind)} at {sight.metres(*member.position)}"


def _destination(sight: Sight, old: Member, new: Member) -> str:
    if not any(sight.unmatched([old], [new])):
        return f"by {sight.metres(dist(old.position, new.position))}"
    by_height = sight.cause([old], [new]) == SIDELOBE
    place = f"height {sight.metres(new.position[2])}" if by_height else sight.metres(*new.position)
    return f"to {place}" + ("" if new.inside else ", outside the box")
