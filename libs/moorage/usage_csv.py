"""A usage report as CSV, in which no cell can become a formula."""

import csv
import io
from collections.abc import Sequence

from moorage.usage import KEYS, Usage, key_values
from moorage_core.text import plain

_FIGURES = [field for field in Usage.__struct_fields__ if field not in KEYS.values()]
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # Some spreadsheets take the wide forms too.


def as_csv_text(keys: Sequence[str], rows: Sequence[Usage]) -> str:
    text = io.StringIO()
    # Text is always quoted, or a spreadsheet that splits at semicolons would find a formula inside it.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    text.write(",".join([*(KEYS[key] for key in keys), *_FIGURES]) + "\n")
    for row in rows:
        writer.writerow([*map(_inert, key_values(row, keys)), *(getattr(row, field) for field in _FIGURES)])
    return text.getvalue()


def _inert(cell: str) -> str:
    """An apostrophe makes a spreadsheet take a cell as text."""
    cell = plain(cell)
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
