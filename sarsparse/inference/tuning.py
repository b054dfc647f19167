"""Every tuned threshold of the search, with where its value comes from.

None of them says which of two explanations is better: `objective.log_evidence` does. They set what is worth
trying, and how hard. Stated priors are in `sarsparse.model`, and limits on work stand beside their loops.
"By trial" means that the families of `scripts/scene_families.py` got worse or slower without it.
"""

# Odds, in nats

# Beyond these odds nothing is in doubt: 1 in 160,000 is far below what the model's own error allows.
SURE = 12.0
# Below these a candidate is not weighed: 1 in 150 is a seventh of the least probability that is listed.
HOPELESS = -5.0
# The most that the prior charges for a scatterer: ln of 10⁴ cells, plus the volumes of 7 parameters at 40 dB.
DEAREST = 30.0
# What a fit may leave ungained, for each scatterer. It is then about a quarter of a standard error off.
SLACK = 0.03

# Energies

# The energy that makes a point about as likely as not, under the flat prior in a box of 10⁴ cells.
DETECTABLE = 14.0
# A round takes peaks down to 15 dB below its strongest, which is above a sinc's second sidelobes.
WINDOW = 32 * DETECTABLE
# Above this a peak's shape can be read: its first sidelobes, 13 dB down, reach the noise.
BRIGHT = 3 * DETECTABLE
# With no peak above this, a round is likely to be the last, so it goes straight to a thorough ranking.
QUIET = 25.0
# A peak between the points of the image's lattice reads low. By trial: `faint` loses 0.015 of F1 without it.
LATTICE_LOSS = 1.15

# Distances, in cells

# Within this in u and v, two echoes overlap: the peak of a sinc's first sidelobe lies here.
NEIGHBOURS = 1.4
# The longest step to trust: a sinc's main lobe is near a parabola up to its half-power point.
STRIDE = 0.4
# A scatterer that has moved less is where it was: its echo is 95% the same. Hessians and verdicts then hold.
UNMOVED = 0.18
# The largest gaps in u, v and w within a chain: points on a line lie up to two cells apart along it.
CHAIN = (0.5, 2.2, 0.5)
# Scatterers this near in u and v can mimic one at another height. Their echoes are 64% alike.
STACKED = 0.5

# Heights

# A sidelobe weaker than this is not tried. By trial: weaker ones only add rows that are too likely.
WEAKEST_LOBE = 0.3
# One stronger than this is tried at any SNR. By trial: `two-pass` loses 0.16 of F1 without it.
GRATING_LOBE = 0.75
# The energy ratio by which a place above or below the region must win. Aliases of few passes tie within it.
OUTSIDE = 1.15
# Scatterers within this ratio of power can pass for each other's sidelobes, which are at most 8 dB down.
COMPARABLE = 6.0

# Kinds

# The share of the energy within its extent that a proposed scatterer must explain. By trial: with less, half
# a flash at the edge of a look is taken for a line of the wrong length.
FAITHFUL = 0.88
# The most points that a scatterer with an extent is compared with. More are never in phase by chance.
MOST_PIECES = 4

# Numerics

# The most peaks, and the most rivals, in a shortlist. By trial: `two-pass` takes three times as long without.
MOST_COLUMNS = 250
# The error of the separable Gram matrix over its diagonal, as `tests/model` measures it.
GRAM_ERROR = 1e-3
# The residual that a scatterer is taken to lie in, over the strongest peak's amplitude. By trial, for speed.
CAUTION = 0.07
