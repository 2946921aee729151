"""Reading a sheet of sites, traps, dates and effort."""

import re
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from pestscout.formats.spelling import tight_key
from pestscout.formats.tables import read_table
from pestscout.survey.cells import day_comes_first, is_blank, read_date, read_number
from pestscout.survey.visits import MEASUREMENTS, Placing
from pestscout.survey.wording import SurveyError

_OTHER_HEADERS = {
    "photo": "file filename file_name image picture photo_name folder path 照片 图片 文件 文件名 照片名 文件夹",
    "site": "site_name site_id location field place 地点 调查地点 监测点 站点 样地 田块",
    "trap": "trap_id trap_name trap_no plot 诱捕器 诱捕器编号 诱捕器号 诱虫灯 样方 样点",
    "date": "visit_date survey_date 日期 调查日期 调查时间",
    "trap_days": "days days_exposed nights trap_nights 天数 诱捕天数 诱集天数 诱捕器日",
    "plants": "plants_inspected plants_checked number_of_plants n_plants 株数 调查株数 丛数",
    "latitude": "lat 纬度",
    "longitude": "lon lng long 经度",
}
_COLUMNS = {tight_key(name): key for key, others in _OTHER_HEADERS.items() for name in (key, *others.split())}
_TOTALS = ("total", "totals", "sum", "合计", "总计")


class SheetRow(NamedTuple):
    number: int
    photo: str
    """A file or a folder. Blank in a row that states a visit."""
    placing: Placing


class Sheet(NamedTuple):
    name: str
    rows: list[SheetRow]
    ignored_columns: list[str]


def read_sheet(path: Path) -> Sheet:
    table = read_table(path, lambda header: _column(header) is not None)
    columns = list(map(_column, table.header))
    if "photo" not in columns and "site" not in columns:
        raise SurveyError("sheet_headers", path=path)
    if twice := [column for column in _OTHER_HEADERS if columns.count(column) > 1]:
        raise SurveyError("column_twice", path=path, column=twice[0])
    filled = [
        (number, _stated(columns, cells))
        for number, cells in table.rows
        if next(filter(None, cells)).casefold().rstrip(":：") not in _TOTALS
    ]
    day_first = day_comes_first(cells.get("date", "") for _, cells in filled)
    rows = [_row(path, number, cells, day_first) for number, cells in filled if cells]
    return Sheet(str(path), rows, [header for header in table.header if header and not _column(header)])


def _column(header: str) -> str | None:
    return _COLUMNS.get(tight_key(re.sub(r"[(（].*[)）]\s*$|[*:：.]+$", "", header)))


def _stated(columns: list[str | None], cells: list[str]) -> dict[str, str]:
    return {
        column: cell
        for column, cell in zip(columns, cells, strict=True)
        if column and (not is_blank(cell) or (column == "site" and cell.isalpha()))  # A site may well be called NA.
    }


def _row(path: Path, number: int, cells: dict[str, str], day_first: bool | None) -> SheetRow:
    if not cells.keys() & {"photo", "site"}:
        raise SurveyError("at_row", path=path, row=number, cause=SurveyError("row_needs_place"))
    photo, column = cells.pop("photo", ""), ""
    values: dict[str, object] = dict(cells)
    try:
        for column, cell in cells.items():
            if column == "date":
                values[column] = read_date(cell, day_first)
            elif column in MEASUREMENTS:
                values[column] = read_number(cell, may_be_thousands=column == "plants")
        return SheetRow(number, photo, Placing.model_validate(values))
    except SurveyError as error:
        cause = str(error)
    except ValidationError as error:
        column, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
    raise SurveyError("at_cell", path=path, row=number, column=column, cause=cause)
