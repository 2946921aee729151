"""One HTML page that shows a comparison's figures. It holds all that it needs, so it opens offline."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path

import jinja2
from PIL import Image

from pestscout.errors import PestscoutError
from pestscout.evaluation.detection_sheet import worst_cases_sheet
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.wording import figure_table, title_of
from pestscout.formats.atomic import replacing
from pestscout.formats.locations import Location
from pestscout.formats.outputs import check_replaceable


def check_report_path(path: Location) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).is_dir():
        raise PestscoutError(f"the report is one page: name a file that ends in .html, not {path}")
    check_replaceable(Path(path))


def write_report(path: Location, evaluations: Evaluation | Iterable[Evaluation]) -> None:
    """Write the figures of `evaluate` or `compare`, with their plots and settings, as one page."""
    from pestscout.evaluation.report.plots import plots_of

    check_report_path(path)
    runs = [evaluations] if isinstance(evaluations, Evaluation) else list(evaluations)
    pictures = [(title, note, _data_url(picture)) for title, note, picture in plots_of(runs)]
    for run in runs:
        if run.detection:
            note = "The test photos with the most failures."
            pictures.append(
                (f"Worst cases: {title_of(run)}", note, _data_url(worst_cases_sheet(run.detection), "jpeg"))
            )
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    records = [(title_of(run), run.as_dict()) for run in runs]
    page = pages.get_template("page.html").render(table=figure_table(runs), pictures=pictures, records=records)
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _data_url(picture: Image.Image, kind: str = "png") -> str:
    content = io.BytesIO()
    picture.convert("RGB").save(content, kind)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
