"""CSV files in which text stays text when a spreadsheet opens them."""

import pandas as pd

from sarsparse.io.files import PathLike, atomic

# Where a cell may start, with any separator that a spreadsheet might assume, just before a formula's sign.
_FORMULA = r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])"
_GEOGRAPHIC = ("latitude_deg", "longitude_deg")  # in which six decimals are a decimetre


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write UTF-8 with six decimals, and NaN blank. Text that looks like a formula gains an apostrophe."""
    guarded = {
        name: column.astype(object).str.replace(_FORMULA, r"\1'", regex=True)
        for name, column in table.select_dtypes(exclude=["number", "bool"]).items()
    }
    decimals = {name: 9 if name in _GEOGRAPHIC else 6 for name in table}
    with atomic(path) as draft:
        table.assign(**guarded).round(decimals).to_csv(
            draft, index=False, lineterminator="\r\n", errors="backslashreplace"
        )
