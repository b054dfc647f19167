"""What a kind of scatterer must provide.

Every scatterer has a position q, a complex amplitude a in each channel, and a fading over the look. A kind
adds parameters θ of its own, which shape the echo in two ways. They spread the scatterer over nodes, at
offsets oᵢ(θ) with weights wᵢ(θ), and they let it advance toward the antenna by d(θ, pulse):

    echo = a · fading(t) · Σᵢ wᵢ · exp(j k (|antenna| − |antenna − q − oᵢ| + d)).

The forward model, its derivatives and the Hessian all follow from `nodes` and `advance`. The methods of
`Kind` are those of a point, so a kind overrides only what differs. Each takes `own`, the
(scatterer, parameter) values of θ for some scatterers of that kind, in the units of its `parameters`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from sarsparse.geometry import Aperture


@dataclass(frozen=True)
class Parameter:
    """One of a kind's own parameters. It becomes a column of every table of scatterers."""

    name: str
    units: str
    meaning: str
    blank: float = np.nan  # its value in the rows of other kinds
    period: float | None = None  # after which an angle repeats
    mirrored: bool = False  # whether it changes sign when the kind's angle moves on by a period


class Limits(NamedTuple):
    """What the fit may do with one parameter."""

    low: float
    high: float
    stride: float  # a step that is too long to trust
    variance: float = np.inf  # of a Gaussian prior about zero


class Nodes(NamedTuple):
    """The points that stand for some scatterers. Offsets are in the look's frame."""

    owner: np.ndarray  # (node,) its scatterer, ascending
    offset: np.ndarray  # (node, 3) m
    weight: np.ndarray  # (node,)
    offset_slope: np.ndarray  # (node, parameter, 3) ∂offset / ∂θ


class Advance(NamedTuple):
    """How much nearer the antenna some scatterers are than their positions say."""

    distance: np.ndarray  # (scatterer, pulse) m
    slope: np.ndarray  # (scatterer, parameter, pulse) ∂distance / ∂θ


@dataclass(frozen=True)
class Signature:
    """What the residual holds at one place, pulse by pulse. A kind proposes a scatterer from this."""

    view: Aperture
    bearing: float  # v / range of the place, rad: how far its own line of sight is turned
    profile: np.ndarray  # (channel, time) the matched filter of each pulse, over the noise
    times: np.ndarray  # (time,) t of those pulses, from −1 to 1 across the look
    weights: np.ndarray  # (time,) the profile of a point of amplitude 1; they sum to 1
    image: np.ndarray  # (channel, place) Σ profile · exp(−jπ t · place)
    places: np.ndarray  # (place,) evenly spaced cells along v, with 0 in the middle

    def energy(self, pattern: np.ndarray) -> np.ndarray:
        """(...,) the misfit that a scatterer would remove whose echo varies as the (..., time) `pattern`."""
        return (abs(pattern.conj() @ self.profile.T) ** 2).sum(axis=-1) / (abs(pattern) ** 2 @ self.weights)


class Match(NamedTuple):
    """A scatterer that a kind proposes for a `Signature`."""

    offset: np.ndarray  # (3,) m from the signature's place, in the look's frame
    own: tuple[float, ...]
    share: float  # of the energy within its extent that it explains


class Kind:
    """A kind of scatterer. See the module's docstring."""

    name: ClassVar[str]  # as it appears in tables
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    mistaken_for: ClassVar[int] = 1  # the fewest points that it is told as, while the search has only points

    # The echo

    def nodes(self, own: np.ndarray, view: Aperture) -> Nodes:
        """The points over which each scatterer is spread."""
        count, parameters = own.shape
        return Nodes(np.arange(count), np.zeros((count, 3)), np.ones(count), np.zeros((count, parameters, 3)))

    def advance(self, own: np.ndarray, sights: np.ndarray, view: Aperture) -> Advance | None:
        """For antennas toward the (pulse, 3) unit vectors `sights`. None means that it stays in place."""
        return None

    def extent(self, own: np.ndarray) -> np.ndarray:
        """(scatterer,) how far each is spread in cross-range, m."""
        return np.zeros(len(own))

    # The search

    def limits(self, view: Aperture, reach: np.ndarray) -> list[Limits]:
        """For each parameter. `reach` (2,) is the half-width of the working region in u and v, m."""
        return []

    def log_prior(self, own: np.ndarray, energy: np.ndarray, view: Aperture) -> np.ndarray:
        """(scatterer,) ln of its prior odds against a point, with θ integrated out by Laplace's method.

        That is the kind's share, times the prior density of θ, times the volume of θ that the data allows a
        scatterer which removes this much misfit.
        """
        return np.zeros(len(own))

    def propose(self, signature: Signature) -> Match | None:
        """The scatterer of this kind that best explains `signature`, if there is one."""
        return None

    # Results

    def outline(self, own: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
        """(scatterer, vertex, 3) a path that draws each, in metres from its position, in the data's frame.

        `azimuth_deg` (scatterer,) is that of the look which saw it.
        """
        return np.zeros((len(own), 1, 3))

    def describe(self, own: np.ndarray, metres: Callable[[float], str]) -> str:
        """The size of one scatterer in words, such as "1.5 m long". `metres` writes a length."""
        return ""

    def between(self, span: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """θ and its standard errors for a scatterer whose ends are `span` (3,) apart, if the kind has ends.

        `covariance` (3, 3) is that of the span. Both are in the data's frame.
        """
        return None
