"""Every tuned threshold of the search and of fusion, with where its value comes from.

None of the search's says which of two explanations is better: `objective.log_evidence` does. They set what
is worth trying, and how hard. Only OUTSIDE makes a choice: which of two places for a peak is proposed.
Stated priors and limits on work stand beside the code that they belong to.
"By trial" means that the scenes of `scripts/accuracy.py` or `scripts/fusion_accuracy.py` chose the value.
"""

# Odds, in nats

# Beyond these odds nothing is in doubt: 1 in 160,000 is far below what the model's own error allows.
SURE = 12.0
# Below these a candidate is not weighed: 1 in 150 is a seventh of the least probability that is listed.
HOPELESS = -5.0
# About the most that the prior charges for a scatterer: ln of 10⁴ cells, plus its volumes at 40 dB.
DEAREST = 30.0
# What a fit may leave ungained, for each scatterer. It is then about a quarter of a standard error off.
SLACK = 0.03

# The evidence that keeps a family of gains once it is in. By trial: `faint` is better calibrated.
KEEP = SURE / 4
# How much lower the bar for a family of gains is once another is in. By trial, for speed on `field`.
SUSPECT = 8.0

# Energies

# The energy that makes a point about as likely as not, under the flat prior in a box of 10⁴ cells.
DETECTABLE = 14.0
# A round takes peaks down to 15 dB below its strongest, which is above a sinc's second sidelobes.
WINDOW = 32 * DETECTABLE
# Above this a peak's shape can be read: its first sidelobes, 13 dB down, reach the noise.
BRIGHT = 3 * DETECTABLE
# A peak between the points of the image's lattice reads low. By trial: `faint` loses 0.015 of F1 without it.
LATTICE_LOSS = 1.15

# Distances, in cells

# Within this in u and v, two echoes overlap: the peak of a sinc's first sidelobe lies here.
NEIGHBOURS = 1.4
# The longest step to trust: a sinc's main lobe is near a parabola up to its half-power point.
STRIDE = 0.4
# A scatterer that has moved less is where it was: its echo is 95% the same. What was learned holds.
UNMOVED = 0.18
# The largest gaps in u, v and w within a chain: points on a line lie up to two cells apart along it.
CHAIN = (0.5, 2.2, 0.5)
# Scatterers this near in u and v can mimic one at another height. Their echoes are 64% alike.
STACKED = 0.5

# The diffuse field

# The width, in cells, of the Gaussian over which its power is averaged: 78 cells give it to a tenth.
PATCH = 2.5
# A patch brighter than this many times the ground's typical level is a target, and is told as scatterers.
CONTRAST = 2.0
# A scatterer of less energy may be speckle. By trial, on measured vehicles: with half of it, several times as
# many certain rows vanish when the box is moved.
SPECKLE = 2 * DETECTABLE

# Heights

# A sidelobe weaker than this is not tried. By trial: weaker ones only add rows that are too likely.
WEAKEST_LOBE = 0.3
# One stronger than this is tried at any SNR. By trial: `two-pass` loses 0.16 of F1 without it.
GRATING_LOBE = 0.75
# The energy ratio by which a place above or below the region must win. Aliases of few passes tie within it.
OUTSIDE = 1.15
# Scatterers within this ratio of power can pass for each other's sidelobes. By trial, on few passes.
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
# The error of the separable Gram matrix over its diagonal. By trial: with none, the search runs away.
GRAM_ERROR = 1e-3
# The residual that a scatterer is taken to lie in, over the strongest peak's amplitude. By trial, for speed.
CAUTION = 0.07
# Nats charged when a neighbour gives way to a rival by one nudge. It is a prior of a quarter of a stride.
STIFFNESS = 0.1

# The posterior

# Echoes more alike than this are rival explanations of one scatterer: two points 0.6 cells apart are.
RIVAL = 0.5
# On variances. By trial: Laplace's ellipsoids of 95% hold 91% of the errors without it, and 93% with it.
ALLOWANCE = 1.15

# Fusion; all by trial

# On a row's covariance, and the error in match radii that no strength removes, since looks are not alike.
FUSED_ALLOWANCE, POSITION_FLOOR = 1.5, 1 / 30
# The chance that a lost scatterer is back in a near look; and in any other, or told as two rows in one.
SOON_BACK, RARE = 0.1, 0.003
# Over its SNR, the chance that a row stands for an error of the model. F1 falls by 0.007 without it.
DOUBT = 0.3
# The correlation between the evidence of any two looks, through the errors that they share.
LOOK_CORRELATION = 0.1
# The chance that a look lists a scatterer on a height sidelobe only, and how far off that is in match radii.
MISLAID, SIDELOBE_LEAP = 0.03, 4.0
# The share of a scatterer's power that errors of the radar may put beside it.
LEAK = 0.015
# The weight of a certain row in learning how long scatterers stay in sight, which matters only to faint ones.
SURE_ROW = 0.1
# Degrees within which two spans may be one.
PARALLEL = 2.0
# dB by which noise may lift the end of a span, and the least slope of an end beside its flash (1 in theory).
END_MARGIN_DB, STEEP_END = 6.0, 0.8
# In match radii: the error of a place on a span, and how far the image of half a flash passes its ends.
SPAN_SLACK, SPAN_TAILS = 0.25, 4.0
