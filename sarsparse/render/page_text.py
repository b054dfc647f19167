"""What the report says in words."""

import json
from typing import Any

import numpy as np
import xarray as xr

from sarsparse import __version__
from sarsparse.geometry import wrap_degrees
from sarsparse.model.scatterers import KIND_NAMES
from sarsparse.phase_history import wavenumber
from sarsparse.results.ambiguity import Ambiguity
from sarsparse.results.common_height import in_doubt
from sarsparse.results.schema import GOOD, LISTED
from sarsparse.results.shapes import label
from sarsparse.results.tables import (
    TIERS,
    has_probabilities,
    is_flat,
    is_selection,
    overview,
    planes,
    settings,
)
from sarsparse.results.wording import counted, listed, percent

Fact = tuple[str, str]  # name and value
_DEEP_SIDELOBE_DB = -13  # below this, a sidelobe is no worse than an even aperture's


def page_text(result: xr.Dataset, found: list[Ambiguity]) -> dict[str, Any]:
    """The values that report.html is filled with."""
    facts = overview(result)
    counts = {label(kind): facts[f"{kind}s"] for kind in KIND_NAMES[1:]}
    return {
        "name": result.attrs["name"],
        "notes": [*_selection_note(result), *result.attrs["notes"].splitlines()],
        "inputs": result.attrs["inputs"].splitlines(),
        "overview": facts,
        "shapes": listed([counted(count, kind) for kind, count in counts.items() if count]),
        "weighted": has_probabilities(result),
        "any_rows": result.sizes["scatterer"] > 0,
        "flat": is_flat(result),
        "poor_fit": result["residual_is_noise"].values.mean() < 0.5,
        "unsure_height": in_doubt(result).any(),
        "tiers": TIERS | {"doubtful": LISTED},
        "radius": f"{_typical(result, 'match_radius'):.2g} m",
        "ambiguity_count": len(found),
        "facts": {
            "Collection": _collection(result),
            "Resolution": _resolution(result),
            "Fit": _fit(result),
            **({"Footprint, with 95% intervals": _footprint(result)} if "footprint_length" in result else {}),
        },
        "settings": {name: _setting(value) for name, value in settings(result).items()},
        "versions": json.loads(result.attrs["versions"]),
        "version": __version__,
    }


def _selection_note(result: xr.Dataset) -> list[str]:
    if not is_selection(result):
        return []
    return [
        f"This report is of {result.sizes['look']:,} of the {result.attrs['solved_looks']:,} looks that were "
        "solved. The images of the fit, and any other notes here, are of them all."
    ]


def _typical(result: xr.Dataset, name: str) -> float:
    """The median over the looks that have a value; NaN if none has."""
    values = result[name].values[np.isfinite(result[name].values)]
    return float(np.median(values)) if len(values) else np.nan


def _setting(value: Any) -> str:
    """As it would be typed in Python."""
    return repr(tuple(value) if isinstance(value, list) else value)


def _collection(result: xr.Dataset) -> list[Fact]:
    azimuth = result["look_azimuth"].values[result["look"].values.argsort()]
    passes = result.sizes["pass_id"]
    where = f"at azimuth {azimuth[0]:.1f}°"
    if len(azimuth) > 1:
        steps = abs(wrap_degrees(np.diff(azimuth, append=azimuth[0])))
        closed = len(azimuth) > 2 and np.ptp(azimuth) > 180 and steps.max() < 1.5 * np.median(steps)
        where = (
            "round the whole circle" if closed else f"from azimuth {azimuth[0]:.1f}° to {azimuth[-1]:.1f}°"
        )
    hertz = _typical(result, "look_wavenumber") / wavenumber(1.0)
    band = 2 * np.pi / np.median(result["resolution"].values[:, 0]) / wavenumber(1.0)
    center, size = (settings(result)[name] for name in ("center", "size"))
    return [
        ("Looks", f"{len(azimuth):,}, {where}"),
        ("Passes", f"{passes}, at about {_typical(result, 'look_elevation'):.0f}° elevation"),
        ("Channels", listed(result["polarization"].values.tolist())),
        ("Band", f"{band / 1e6:,.0f} MHz at {hertz / 1e9:.3g} GHz"),
        (
            "Box",
            " × ".join(f"{edge:g}" for edge in size)
            + " m at ({:zg}, {:zg}, {:zg})".format(*np.round(center, 3)),
        ),
    ]


def _resolution(result: xr.Dataset) -> list[Fact]:
    cells = result["resolution"].values
    facts = [
        (name, f"{cell:.2g} m")
        for name, cell in zip(("Range", "Cross-range"), np.median(cells[:, :2], axis=0), strict=True)
    ]
    solid = np.isnan(result["plane_z"].values)
    if not solid.any():
        return [*facts, ("Height", f"not measured: all is placed at z = {_typical(result, 'plane_z'):zg} m")]
    if np.isfinite(planes(result)[solid]).any():
        return [*facts, ("Across the track", "not measured: all is placed on one upright plane")]
    if abs(result["look_frame"].values[:, 2, 2]).max() < 0.1:
        return [*facts, ("Across the tracks", f"{np.median(cells[:, 2]):.2g} m")]
    rise = np.median((cells[:, 2] * abs(result["look_frame"].values[:, 2, 2]))[solid])
    level, offset = _typical(result, "height_sidelobe_db"), abs(result["height_sidelobe_offset"].values)
    sidelobe = "none within the box"
    if np.isfinite(level):
        sidelobe = f"{level:z.1f} dB, {np.nanmedian(offset):.2g} m above and below each scatterer".replace(
            "-", "−"
        )
        sidelobe += ", where a weak one may be misplaced" * (level > _DEEP_SIDELOBE_DB)
    facts += [("Height", f"{rise:.2g} m"), ("Height sidelobe", sidelobe)]
    if (shared := _typical(result, "shared_sigma_z")) > 0:
        facts.append(("Shared error", f"all heights may be off together by {shared:.1g} m"))
    return facts


def _fit(result: xr.Dataset) -> list[Fact]:
    looks, noisy = result.sizes["look"], int(result["residual_is_noise"].values.sum())
    verdict = "good: what the model leaves looks like noise" if noisy else "the model leaves more than noise"
    if 0 < noisy < looks:
        verdict = f"good in {noisy} of {looks} looks, where the model leaves only noise"
    if failed := [name for name in result["verdict"].values.tolist() if name not in (GOOD, "")]:
        where = f" in {len(failed)} of {looks} looks" * (looks > 1)
        verdict = f"bad{where}: {listed(sorted(set(failed)))}"
    explained = f"{percent(_typical(result, 'explained'))} of the image's energy"
    explained += " in a typical look" * (looks > 1) + "; the rest is noise or clutter" * (noisy == looks)
    facts = [("Verdict", verdict), ("Explained", explained)]
    if np.isfinite(clutter := _typical(result, "clutter_db")):
        facts.append(
            ("Ground clutter", f"{clutter:+z.0f} dB against the noise of one pass".replace("-", "−"))
        )
    if dead := int(result["dead_pulses"].values.sum()):
        facts.append(("Dead pulses", f"{dead:,} left out"))
    return facts


def _footprint(result: xr.Dataset) -> list[Fact]:
    facts = []
    for words, name, form in (
        ("Length", "length", "{:.2f} m"),
        ("Width", "width", "{:.2f} m"),
        ("Heading", "heading_deg", "{:.1f}°"),
    ):
        values = [result[f"footprint_{name}{end}"].item() for end in ("", "_low", "_high")]
        text = f"{form} ({form} to {form})".format(*values) if np.isfinite(values).all() else "not found"
        facts.append((words, text))
    return facts
