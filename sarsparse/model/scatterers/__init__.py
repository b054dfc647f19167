"""The kinds of scatterer. `kind.Kind` says what a kind must provide, and each has a file of its own."""

from sarsparse.model.scatterers.arc import Arc
from sarsparse.model.scatterers.kind import Kind
from sarsparse.model.scatterers.line import Line
from sarsparse.model.scatterers.point import Point
from sarsparse.model.scatterers.top_hat import TopHat

# A scatterer's kind is its position here. The point comes first, since every other kind is measured by it.
KINDS: tuple[Kind, ...] = (Point(), Line(), Arc(), TopHat())

KIND_NAMES = [kind.name for kind in KINDS]
PARAMETERS = list(dict.fromkeys(parameter for kind in KINDS for parameter in kind.parameters))
