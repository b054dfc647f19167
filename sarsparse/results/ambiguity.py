"""Ambiguities: the returns in the box that the data lets us explain in more than one way."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import dist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sarsparse.grid import AXES
from sarsparse.results.common_height import ambiguity_rows
from sarsparse.results.explanations import (
    LOW_SNR,
    OR_POINTS,
    PAIR,
    SIDELOBE,
    Member,
    Sight,
    members_of,
    sights_of,
)
from sarsparse.results.schema import LISTED
from sarsparse.results.shapes import POINT, label
from sarsparse.results.tables import is_fused
from sarsparse.results.wording import counted, listed, percent

COLUMNS = [
    *("look", "azimuth_deg", "group", "cause", "probability", "count", "x", "y", "z", "snr_db"),
    *("rival_probability", "rival_count", "rival_x", "rival_y", "rival_z"),
    *("coherence", "fused_probability", "description"),
]

_NAMED = 0.02  # the least probability of an explanation that is named, after the first two
_MOST_NAMED = 4
_CAUSES = {
    LOW_SNR: "low SNR",
    SIDELOBE: "a height sidelobe",
    PAIR: "an unresolved pair",
}


@dataclass
class Explanation:
    """One answer to what made a return."""

    probability: float
    members: list[Member]  # none means that nothing is there
    coherence: float  # of its echo with that of the likeliest explanation that has members


@dataclass(frozen=True)
class Ambiguity:
    """A group whose likeliest explanation is short of certain."""

    sight: Sight
    group: int
    explanations: list[Explanation]  # the likeliest that has members, then the others by probability

    @cached_property
    def causes(self) -> list[str]:
        """What lets each later explanation stand beside the first."""
        lead, *others = self.explanations
        return [self.sight.cause(lead.members, other.members) for other in others]

    @cached_property
    def marks(self) -> list[Member | None]:
        """The member that sets each explanation apart, or else its strongest; None if it has none."""
        lead, rival = self.explanations[:2]
        marks = []
        for option in self.explanations:
            own = self.sight.unmatched(option.members, (rival if option is lead else lead).members)[0]
            marks.append(max(own or option.members, key=lambda one: one.snr_db, default=None))
        return marks

    @property
    def importance(self) -> float:
        """The chance that the likeliest explanation is wrong, times the amplitude at stake in the box."""
        amplitude = sum(
            option.probability * 10 ** (mark.snr_db / 20)
            for option, mark in zip(self.explanations, self.marks, strict=True)
            if mark and mark.inside
        )
        return (1 - max(option.probability for option in self.explanations)) * amplitude

    @cached_property
    def description(self) -> str:
        """Such as "One scatterer, at height 0.40 m (71%) or 1.60 m (26%): a height sidelobe"."""
        ways: dict[str, list[str]] = {}
        kinds = [_kind(option.members) for option in self.explanations]
        for kind, option, mark in zip(kinds, self.explanations, self.marks, strict=True):
            detail = self._detail(option.members, mark, kinds.count(kind) > 1) if mark else ""
            if kind in ways:
                detail = detail.removeprefix("one of them ").removeprefix("at height ")
            outside = ", outside the box" if mark and not mark.inside else ""
            ways.setdefault(kind, []).append(f"{detail} ({percent(option.probability)}{outside})")
        options = ", or ".join(
            kind + ("" if details[0].startswith(" ") else ", ") + " or ".join(details)
            for kind, details in ways.items()
        )
        causes = listed([_in_words(cause) for cause in dict.fromkeys(self.causes)])
        return f"{options[0].upper()}{options[1:]}: {causes}"

    def _detail(self, members: list[Member], mark: Member, has_like: bool) -> str:
        """What is worth saying of `members`; `has_like` if another explanation has as many of each kind."""
        metres, by_height = self.sight.metres, SIDELOBE in self.causes
        place = f"at height {metres(mark.position[2])}" if by_height else f"at {metres(*mark.position)}"
        if len(members) == 1 and mark.size:
            return mark.size + f" {place}" * has_like
        if len(members) == 1:
            return place if has_like or by_height else ""
        if len(members) == 2 and by_height:
            return "at heights " + listed([metres(z) for z in sorted(one.position[2] for one in members)])
        if len(members) == 2 and not has_like:
            return f"{metres(dist(*(one.position for one in members)))} apart"
        return f"one of them {place}" if has_like or by_height else ""


def _kind(members: list[Member]) -> str:
    """Such as "nothing", "two scatterers" or "one line and one point"."""
    counts = Counter(one.kind for one in sorted(members, key=lambda one: one.kind == POINT))
    if counts.keys() <= {POINT}:
        return counted(len(members), "scatterer") if members else "nothing"
    return listed([counted(count, label(kind)) for kind, count in counts.items()])


def _in_words(cause: str) -> str:
    return _CAUSES.get(cause) or f"a {cause.removesuffix(OR_POINTS)} and points echo alike"


def _distinct(sight: Sight, rivals: list[Explanation]) -> list[Explanation]:
    """`rivals`, likeliest first, with those that differ by less than the match radius joined."""
    kept: list[Explanation] = []
    for rival in rivals:
        for earlier in kept:
            if len(earlier.members) == len(rival.members) and not any(
                sight.unmatched(earlier.members, rival.members)
            ):
                earlier.probability += rival.probability
                break
        else:
            kept.append(rival)
    return sorted(kept, key=lambda option: -option.probability)


def find_ambiguities(result: xr.Dataset) -> list[Ambiguity]:
    """The ambiguities of the groups that have a row, most important first."""
    members, sights = members_of(result), sights_of(result)
    groups, probability = result["rival_group"].values, result["rival_probability"].values
    wanted = np.isin(groups, np.setdiff1d(result["group"].values, groups[probability >= 1 - LISTED]))
    names = ("look", "group", "probability", "members", "coherence")
    rows = zip(*(result[f"rival_{name}"].values[wanted].tolist() for name in names), strict=True)
    found = []
    for (look, group), own in groupby(rows, lambda row: row[:2]):
        rivals = [
            Explanation(chance, [members[index] for index in indices if index >= 0], coherence)
            for _, _, chance, indices, coherence in own
        ]
        options = _distinct(sights[look], rivals)
        if options[0].probability < 1 - LISTED:
            named = options[:2] + [other for other in options[2:_MOST_NAMED] if other.probability >= _NAMED]
            named.insert(0, named.pop(0 if named[0].members else 1))
            found.append(Ambiguity(sights[look], group, named))
    return sorted(found, key=lambda ambiguity: -ambiguity.importance)


def fused_probabilities(result: xr.Dataset) -> np.ndarray:
    """(component,) probability of the fused point that each belongs to; NaN where there is none."""
    fused = np.full(result.sizes["component"], np.nan)
    if is_fused(result):
        by_point = np.append(result["fused_probability"].values, np.nan)
        fused[result["source"].values] = by_point[result["fused_point"].values]
    return fused


def _row(ambiguity: Ambiguity, fused: np.ndarray) -> dict[str, Any]:
    row: dict[str, Any] = {
        "look": ambiguity.sight.look,
        "azimuth_deg": ambiguity.sight.azimuth,
        "group": ambiguity.group,
        "cause": ambiguity.causes[0],
        "coherence": ambiguity.explanations[1].coherence,
        "description": ambiguity.description,
    }
    for prefix, option, mark in zip(("", "rival_"), ambiguity.explanations, ambiguity.marks, strict=False):
        row |= {f"{prefix}probability": option.probability, f"{prefix}count": len(option.members)}
        if mark:
            row |= {prefix + axis: value for axis, value in zip(AXES, mark.position, strict=True)}
            row |= {f"{prefix}snr_db": mark.snr_db, f"{prefix}fused_probability": fused[mark.component]}
    return row


def tabulate(result: xr.Dataset, found: list[Ambiguity]) -> pd.DataFrame:
    """The table of `sarsparse.ambiguities`, with a row for each of `found`."""
    fused = fused_probabilities(result)
    return pd.DataFrame([*ambiguity_rows(result), *(_row(one, fused) for one in found)], columns=COLUMNS)
