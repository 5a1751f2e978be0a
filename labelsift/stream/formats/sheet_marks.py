"""What openpyxl does not tell when it streams a sheet: merged cells, and formulas that have no saved value."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import IO

_BLOCK_BYTES = 1 << 20
# A formula has at most 8,192 characters, so no cell that matters here is longer than this.
_OVERLAP_BYTES = 1 << 16
_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_FORMULA = re.compile(
    rb'<(?:\w++:)?c r="([A-Z]{1,3})\d++"([^>]*+)>\s*+<(?:\w++:)?f\b(?:[^>]*?/>|[^>]*+>[^<]*+<[^>]++>)\s*+'
    rb"(?:<(?:\w++:)?v\b[^>]*+>([^<]*+))?<"
)


@dataclass
class SheetMarks:
    """Rows count from 1 and columns from 0."""

    # By the first row of each range of merged cells that spans several rows: its first column, and its last row.
    merges: dict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    # Columns in which a formula has no value, or in which all formulas have the 0 that XlsxWriter puts for none.
    uncomputed: set[int] = field(default_factory=set)


def marks_in(sheet: IO[bytes], *, recalculates: bool) -> SheetMarks:
    """Scan a sheet's XML. `recalculates` is whether the workbook asks to have its formulas computed when it opens."""
    from openpyxl.utils import column_index_from_string

    marks, rest = SheetMarks(), b""
    only_zeros: dict[int, bool] = {}
    while block := sheet.read(_BLOCK_BYTES):
        xml = rest + block
        for letters, top, bottom in _MERGE.findall(xml):
            if int(bottom) > int(top):
                marks.merges[int(top)][column_index_from_string(letters.decode()) - 1] = int(bottom)
        has_formulas = b"<f" in xml or b":f" in xml
        for formula in _FORMULA.finditer(xml) if has_formulas else ():
            if formula.end() + len(b"xx:v>") > len(xml):
                continue  # Its value may follow in the next block.
            letters, attributes, value = formula.groups()
            column = column_index_from_string(letters.decode()) - 1
            if not value and b't="str"' not in attributes:  # A formula may well give the empty text.
                marks.uncomputed.add(column)
            only_zeros[column] = only_zeros.get(column, recalculates) and value == b"0"
        rest = xml[-_OVERLAP_BYTES:]
    marks.uncomputed.update(column for column, zeros in only_zeros.items() if zeros)
    return marks
