"""Image the whole scene from one pass, to pick a target.

    python scripts/examples/image_a_pass.py [GOTCHA_FOLDER]

With no folder it images the simulated car. It writes pass.png.
"""

import sys

import sarsparse as ss
from sarsparse.render.images import image_figure

if folder := sys.argv[1:]:
    ph = ss.load(folder, passes=1, polarizations="HH")
else:
    ph, _ = ss.demo_data(azimuth=(0, 20))
    ph = ph.isel(pulse=(ph["pass_id"] == 1) & (ph["polarization"] == "HH"))
print(ss.describe(ph))

image = ss.image(ph)  # each 5° look coherently, then the maximum over looks
peak = image[image.argmax(...)]
print(f"Brightest point: x = {peak['x'].item():.1f} m, y = {peak['y'].item():.1f} m")
image_figure(image, title="Pass 1").savefig("pass.png")
