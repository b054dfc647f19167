"""The one score that decides every change to the scatterers: the log evidence of a set of them.

It is ln p(y, set) up to a constant, with every continuous parameter integrated out by Laplace's method:

    log evidence = − cost / level + Σ_scatterer ln(prior density × volume) + shared volume.

`cost` is that of `model.likelihood` at its minimum, and `level` is how far the noise there lies above what
the cost assumes. The sum is `Prior.log_weight`, which takes each scatterer alone. The last term is the volume
that their correlations add, from the Hessian.
"""

from dataclasses import dataclass

import numpy as np

from sarsparse.inference import tuning
from sarsparse.inference.hessian import Hessian
from sarsparse.inference.optimise import optimise
from sarsparse.inference.state import Neighbourhood
from sarsparse.model.likelihood import Fit
from sarsparse.model.prior import Estimates, Prior
from sarsparse.model.scatterers.table import Scatterers


def log_evidence(fit: Fit, hessian: Hessian, prior: Prior, level: float) -> float:
    """See the module's docstring."""
    amplitude = fit.scatterers.amplitude * np.sqrt(fit.problem.precision / level)
    weights = prior.log_weight(Estimates(fit.scatterers, amplitude, hessian.norms))
    return float(weights.sum() - fit.cost / level + hessian.shared_volume)


@dataclass(frozen=True)
class Judgement:
    """A proposal after it has been fitted and judged."""

    removed: np.ndarray  # positions in the fit
    added: Scatterers
    neighbours: np.ndarray  # positions in the fit of the scatterers that move with it
    moved: Scatterers  # where those go
    gain: float  # in log evidence, over the present fit; −SURE stands for anything worse


def judge(local: Neighbourhood, proposals: list[Scatterers]) -> list[Judgement]:
    """Fit each of `proposals` in place of the neighbourhood's scatterers, and compare the log evidence."""
    noise, prior = local.state.noise, local.state.prior
    judgements, before = [], None
    for added in proposals:
        start, cost = local.instead(added), local.present.cost
        level = noise.level_for(local.old + added)
        # Fitting stops once the cost is beyond what fewer scatterers could make up for.
        goal = cost + level * (tuning.SURE + tuning.DEAREST * max(len(local.old) - len(added), 1))
        fit, hessian = optimise(start, min(noise.peak + abs(start.cost - cost), tuning.WINDOW), goal=goal)
        gain = -tuning.SURE
        if fit.cost < goal:
            before = before or Hessian(local.present)
            after = log_evidence(fit, hessian, prior, level)
            gain = max(after - log_evidence(local.present, before, prior, level), gain)
        new, moved = fit.scatterers[: len(added)], fit.scatterers[len(added) :]
        judgements.append(Judgement(local.removed, new, local.neighbours, moved, gain))
    return judgements


def adopted(scatterers: Scatterers, judgements: list[Judgement]) -> Scatterers:
    """`scatterers` with each proposal that gains, unless it touches one that gains more."""
    touched, added = np.zeros(len(scatterers), bool), scatterers[:0]
    for judgement in sorted(judgements, key=lambda judgement: -judgement.gain):
        members = np.append(judgement.removed, judgement.neighbours)
        if judgement.gain > 0 and not touched[members].any():
            touched[members] = True
            added += judgement.added + judgement.moved
    return scatterers[~touched] + added
