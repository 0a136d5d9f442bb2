"""Cells of CSV files."""

import re
from typing import Any

_FORMULA = re.compile(r"\s*(?![+-]\d+(\.\d*)?(e[+-]?\d+)?\Z)[=+@-]")  # but a signed number is only a number


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
