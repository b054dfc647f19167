"""Scatterers of kinds other than the point: proposing them, and taking them apart again."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from sarsparse._trig import phasor
from sarsparse.inference import tuning
from sarsparse.inference.estimates import estimate
from sarsparse.inference.optimise import optimise
from sarsparse.inference.state import Neighbourhood, State, are_neighbours, gaps_between
from sarsparse.model.likelihood import Fit
from sarsparse.model.region import Region
from sarsparse.model.scatterers import KINDS
from sarsparse.model.scatterers.kind import Signature
from sarsparse.model.scatterers.table import OWN, Scatterers

_STEP = 0.25  # cells between the places of a signature's image
_FURTHEST = 32  # cells that it reaches either way


def propose_kinds(fit: Fit, seeds: Scatterers, kinds: list[int], least_share: float) -> Scatterers:
    """Scatterers of no amplitude that explain the residual round `seeds`, which are points, strongest first.

    Each must explain `least_share` of the energy within its extent. A seed within an earlier one is skipped.
    """
    region, found = fit.problem.region, seeds[:0]
    for index, signature in enumerate(_signatures(fit, seeds)):
        seed = seeds[[index]]
        if are_neighbours(gaps_between(seed, found, region)).any():
            continue
        for kind in kinds:
            match = KINDS[kind].propose(signature)
            if match and match.share > least_share:
                new = Scatterers.at(region.confine(seed.position + match.offset), len(signature.profile))
                new.kind[:], new.shape[0, OWN : OWN + len(match.own)] = kind, match.own
                found += new
    return found


def _signatures(fit: Fit, seeds: Scatterers) -> Iterator[Signature]:
    """What the residual holds at each of `seeds`, with the passes added."""
    spot = fit.problem.region.spot
    profiles = np.concatenate([sums.sum(axis=2) for sums in fit.pulse_sums(seeds)], axis=2)
    profiles *= np.sqrt(fit.problem.precision, dtype=np.float32)[:, None]
    times = np.concatenate([part.fading[:, 0] for part in fit.problem.separable])
    weights = np.concatenate([(s.weights**2).sum(axis=(0, 1)) * len(s.channels) for s in spot.stacks])
    span = int(min(spot.reach[1] / spot.view.resolution[1], _FURTHEST) / _STEP)
    places = _STEP * np.arange(-span, span + 1)
    images = profiles @ phasor(-np.pi * np.outer(times, places))
    for across, profile, image in zip(seeds.position[:, 1], profiles, images, strict=True):
        yield Signature(
            spot.view, across / spot.standoff, profile, times, weights / weights.sum(), image, places
        )


@dataclass(frozen=True)
class JoinChain:
    """A scatterer of one `kind` for a chain of them along v, such as a line for a row of points."""

    kind: int

    def groups(self, state: State) -> list[tuple[int, ...]]:
        """Scatterers linked at one range and height. Points also count alone, apart from what they lie on."""
        scatterers, gaps = state.scatterers, state.gaps
        linked = (gaps < np.array(tuning.CHAIN)[: len(gaps), None, None]).all(axis=0)
        is_point = scatterers.kind == 0
        chains = set()
        for links in [linked] if is_point.all() else [linked, linked & np.outer(is_point, is_point)]:
            labels = connected_components(csr_array(links, dtype=float), connection="strong")[1]
            for label in np.flatnonzero(
                np.bincount(labels, np.where(is_point, 1, KINDS[self.kind].mistaken_for - 1))
                >= KINDS[self.kind].mistaken_for
            ):
                members = np.flatnonzero(labels == label)
                if self._is_telling(scatterers[members], state.region):
                    chains.add(tuple(members.tolist()))
        return sorted(chains)

    def _is_long(self, chain: Scatterers) -> bool:
        """Whether it is too long to have come about by chance in a crowd."""
        return len(chain) > KINDS[self.kind].mistaken_for + 1

    def _is_telling(self, chain: Scatterers, region: Region) -> bool:
        """A short chain must be neat, and have one ratio between the channels, as one scatterer would."""
        if len(chain) == 1:
            return not chain.kind.any()
        if self._is_long(chain):
            return True
        scatter = region.in_cells(chain.position).std(axis=0)[::2].max()  # in u and w
        powers = np.linalg.svdvals(chain.amplitude) ** 2
        is_neat = chain.kind.any() or scatter < tuning.UNMOVED / 2
        return bool(is_neat and powers[0] > tuning.FAITHFUL**2 * powers.sum())

    def proposals(self, local: Neighbourhood) -> list[Scatterers]:
        """One of the kind, and then more scatterers for what that leaves, the strongest first."""
        chain, noise = local.old, local.state.noise
        places, fit = Scatterers.at(chain.position, chain.amplitude.shape[1]), local.instead(chain[:0])
        along = np.argsort(chain.position[:, 1])
        middle = along[np.searchsorted(chain.power[along].cumsum(), chain.power.sum() / 2)]
        seed = chain.power.argmax() if chain.kind.any() else middle
        long = self._is_long(chain) or chain.kind.any()  # then a rough match is worth fitting
        share = tuning.FAITHFUL / 2 if long else tuning.FAITHFUL**2
        if not len(first := propose_kinds(fit, places[[int(seed)]], [self.kind], share)):
            return []
        added = estimate(fit, noise, first, steps=1).scatterers
        for _ in range(min(len(chain) - 2, max(len(chain) // 4, 2))):
            fit, _ = optimise(local.instead(added), 3 * tuning.WINDOW)
            left = estimate(fit, noise, places, steps=1)
            if left.energy.max() < 2 * tuning.DETECTABLE:
                break
            best = left[left.energy.argmax(axis=0, keepdims=True)]
            if long and len(other := propose_kinds(fit, best.scatterers, [self.kind], share)):
                best = max(best, estimate(fit, noise, other, steps=1), key=lambda found: found.energy[0])
            added = fit.scatterers[: len(added)] + best.scatterers
        return [added]


class SplitIntoPoints:
    """A few points for a scatterer whose extent is only a few cells."""

    def groups(self, state: State) -> list[tuple[int, ...]]:
        cells = state.scatterers.extent / state.region.cell[1]
        return [(index,) for index in np.flatnonzero((cells > 0) & (cells < tuning.MOST_PIECES + 2)).tolist()]

    def proposals(self, local: Neighbourhood) -> list[Scatterers]:
        """Points about a cell apart, which share its amplitude."""
        whole, view = local.old, local.state.region.spot.view
        ((kind, _, own),) = whole.shaped()
        nodes = kind.nodes(own, view)
        cells = int(whole.extent[0] / view.resolution[1])
        proposals = []
        for count in range(max(cells - 1, 1), np.clip(cells + 1, 2, tuning.MOST_PIECES) + 1):
            shares, before = (np.arange(count) + 0.5) / count, nodes.weight.cumsum() - nodes.weight / 2
            offsets = np.column_stack([np.interp(shares, before, axis) for axis in nodes.offset.T])
            amplitude = whole.amplitude * np.exp(1j * view.wavenumber * offsets[:, :1]) / count
            proposals.append(Scatterers.at(whole.position + offsets, 1).with_amplitude(amplitude))
        return proposals
