"""The cells of a workbook's sheets."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.table_size import check_table_size
from pestscout.formats.text_files import read_bytes

MAX_UNPACKED_MEGABYTES = 50
_ODS_CELLS = "content.xml"
_XLSX_OPENINGS = ("xl/worksheets/sheet1.xml", "xl/sharedStrings.xml")
# A BOOLERR or FORMULA record that holds an error other than #N/A.
_XLS_FAULT = rb"(?s)\x05\x02\x08\x00.{6}[\x00-\x24]\x01|\x06\x00.{8}\x02\x00[\x00-\x24]\x00{3}\xff\xff"
Grid = Sequence[Sequence[object]]


def read_sheets(path: Path) -> list[Grid]:
    """The visible ones, each from its cell A1."""
    content = read_bytes(path)
    if content.startswith(b"\xd0\xcf") and re.search(_XLS_FAULT, content):  # Calamine would give it as a blank.
        raise GuideError(path, "a cell holds an error such as #DIV/0!; mend it, or save the table as .xlsx")
    try:
        return _grids(path, _repacked(path, content) if content.startswith(b"PK") else content)
    except (GuideError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Calamine panics on some damage, and a panic is no Exception.
        raise GuideError(path, f"this is not a readable workbook ({error}); save it again as .xlsx") from error


def opening_xml(path: Path, size: int) -> bytes:
    """So many bytes of each part of an xlsx file in which its first header may be spelt. Empty if it is damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return b"".join(archive.open(name).read(size) for name in archive.namelist() if name in _XLSX_OPENINGS)
    except Exception:  # What zipfile raises depends on where the damage lies.
        return b""


def _grids(path: Path, content: bytes) -> list[Grid]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    grids: list[Grid] = []
    is_ods = content.startswith(b"PK") and _ODS_CELLS in zipfile.ZipFile(io.BytesIO(content)).namelist()
    for about in workbook.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
            check_table_size(path, sheet.total_height, sheet.total_width + 1)
            grid = sheet.to_python(skip_empty_area=False)
            # A cell merged down several rows, such as a family, holds for each of them.
            for (top, left), (bottom, right) in () if is_ods else sheet.merged_cell_ranges or ():
                for row in grid[top + 1 : bottom + 1] if left == right else ():
                    row[left : left + 1] = grid[top][left : left + 1]
            grids.append(grid)
    return grids


def _repacked(path: Path, content: bytes) -> bytes:
    """Calamine gets only what was checked, since an archive may understate its sizes."""
    archive, checked = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    members = [member for member in archive.infolist() if "/media/" not in member.filename]
    _check_unpacked(path, sum(member.file_size for member in members))
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise zipfile.BadZipFile("unusual compression")
    parts = {member.filename: archive.open(member).read(member.file_size) for member in members}
    shared = b"".join(part for name, part in parts.items() if name.lower().endswith("sharedstrings.xml"))
    with zipfile.ZipFile(checked, "w") as copy:
        for name, part in parts.items():
            if name == _ODS_CELLS:
                part = _readable_ods(path, part)
            elif b"sheetData" in part:
                _check_extent(path, part[-100_000:])  # The last rows settle most cases at once.
                _check_extent(path, part)
                _check_unpacked(path, _shared_text_size(part, shared))
                part = _with_faults_as_text(part)
            copy.writestr(name, part)
    return checked.getvalue()


def _readable_ods(path: Path, cells: bytes) -> bytes:
    """Calamine would give a blank for the rest of a merged cell, and for the empty value behind `#DIV/0!`."""
    if re.search(rb'number-rows-spanned="(?!1")', cells):
        raise GuideError(path, "cells that are merged down cannot be read from ods; save it as .xlsx")
    return re.sub(rb' (office:string-value=""|calcext:value-type="error")', b"", cells)


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_MEGABYTES * 1_000_000:
        raise GuideError(path, f"the workbook unpacks to more than the limit of {MAX_UNPACKED_MEGABYTES} MB")


def _check_extent(path: Path, sheet: bytes) -> None:
    """Calamine allocates the whole rectangle, so one stray value in a far corner would end the process."""
    filled = re.findall(rb"""r=["']([A-Za-z]{1,9}\d{1,20})["'][^<>/]{0,200}>(?!</c>)""", sheet)
    places = b" ".join(filled).upper()
    rows = set(places.translate(None, bytes(range(ord("A"), ord("Z") + 1))).split())
    columns = (
        reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)
        for letters in set(places.translate(None, b"0123456789").split())
    )
    check_table_size(path, max(map(int, rows), default=1) - 1, max(columns, default=0))


def _shared_text_size(sheet: bytes, shared: bytes) -> int:
    """A text is stored once, and unpacked for each cell that refers to it."""
    uses = Counter(map(int, re.findall(rb't="s"[^<>]{0,200}>\s*<v>(\d{1,9})<', sheet)))
    return sum(
        len(text[0]) * uses[number] for number, text in enumerate(re.finditer(rb"(?s)<si.*?(?:</si>|\Z)", shared))
    )


def _with_faults_as_text(sheet: bytes) -> bytes:
    """Calamine gives `#DIV/0!`, and a formula that was never worked out, as a blank, which would mean "absent"."""
    unworked = rb'<c (r="\w+")(?: s="\d+")?(?: t="n")?><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>'
    return re.sub(unworked, rb'<c \1 t="str"><v>=\2</v></c>', sheet).replace(b' t="e"', b' t="str"')
