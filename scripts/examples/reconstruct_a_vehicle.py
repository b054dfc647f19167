"""Reconstruct a vehicle from every pass and look.

    python scripts/examples/reconstruct_a_vehicle.py [GOTCHA_FOLDER [X Y]]

With no folder it takes 15° of the simulated car. X and Y default to the Nissan Sentra of the Gotcha scene.
It writes vehicle/. If it is stopped, it carries on from the finished looks when it is run again.
"""

import sys
from pathlib import Path

import sarsparse as ss

out = Path("vehicle")
if (out / "result.nc").exists():
    sys.exit(f"{out}/ holds an earlier result: move it away first")

if sys.argv[1:]:
    x, y = map(float, sys.argv[2:] or (22.7, -28.8))
    ph, grid = ss.load(sys.argv[1]), ss.Grid(center=(x, y, 1), size=(8, 8, 4))
else:
    ph, grid = ss.demo_data(azimuth=(30, 45))

result = ss.reconstruct(ph, grid, checkpoints=out / "looks")
print(result.attrs["notes"])
cloud = ss.cloud_table(result)
print(cloud.nlargest(10, "snr_db")[["x", "y", "z", "probability", "snr_db", "bounce"]].round(2))

ss.write_outputs(result, out)
ss.save(result, out / "result.nc")
print(f"Open {out / 'report.html'}")
