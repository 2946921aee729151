import csv
import errno
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import xlsxwriter
from PIL import ExifTags, Image

import pestscout
from pestscout.cli import run
from pestscout.formats import table_size
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.results_file import COLUMNS
from pestscout.survey.database import Survey
from pestscout.survey.exif import camera_placing
from pestscout.survey.reports.reporting import report

STORED = Path(__file__).parents[1] / "survey-1.sqlite"


@pytest.fixture
def findings(tmp_path, monkeypatch, model_path):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_path, "m")
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:06:30 08:15:00"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (151.0, 15.0, 0.0)})
    for name, colour in (("-a.jpg", "red"), ("b.jpg", "blue"), ("copy.jpg", "red")):
        Image.new("RGB", (60, 40), colour).save(name, exif=exif)
    aphids = [
        pestscout.Finding(photo, "named", "aphid", "aphid", 0.9, "photos", left, 0, left + 9, 9)
        for photo in ("-a.jpg", "copy.jpg", "-a.jpg")
        for left in (0, 20)
    ]
    return [*aphids, pestscout.Finding("b.jpg", "none"), pestscout.Finding("c.jpg", "error", message="damaged")]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_results_files_are_counted_once_with_exif_and_a_sheet(findings, suffix, capsys):
    pestscout.write_results(results := f"results{suffix}", findings)
    Path("sites.csv").write_text("photo,site,trap_days\n-a.jpg,north,4\nb.jpg,south,4\nc.jpg,west,4\n")
    options = ["--sheet", "sites.csv", "--threshold", "aphid=0.4/trap-day", "-m", "m", "--json"]
    assert run(["report", results, results, *options]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(row["site"], row["date"], row["count"], row["per_trap_day"], row["over_threshold"]) for row in rows] == [
        ("north", "2026-06-30", 2, 0.5, True),
        ("south", "2026-06-30", 0, 0, False),
        ("west", "", None, None, False),
    ]


def test_every_export_is_written_and_the_annotations_are_a_guide(findings, capsys):
    pestscout.write_results("results.csv", findings)
    outputs = ["r.xlsx", "r.html", "r.zip", "r.csv"]
    assert run(["report", "results.csv", "-m", "m", "--annotations", "guide", "-o", *outputs]) == 0
    assert "aphid" in capsys.readouterr().out
    assert all(Path(name).stat().st_size for name in outputs)
    assert sorted(len(photo.specimens) for photo in read_guide(Path("guide"), with_test=False).photos) == [0, 2]


def test_a_full_disk_leaves_no_half_photo_among_the_annotations(findings, monkeypatch):
    def half(path, content):
        write_bytes(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    pestscout.write_results("results.csv", findings)
    write_bytes = Path.write_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half)
        with pytest.raises(OSError, match="No space"):
            report("results.csv", model="m", annotations="guide")
    report("results.csv", model="m", annotations="guide")
    copies = {photo.read_bytes() for photo in Path("guide").glob("*.jpg")}
    assert copies == {Path(name).read_bytes() for name in ("-a.jpg", "b.jpg")}


def test_a_report_replaces_an_earlier_one_in_either_language(findings):
    pestscout.write_results("results.csv", findings)
    for language in ("en", "zh", "en"):
        report("results.csv", ["r.xlsx", "r.html", "r.zip", "r.csv"], model="m", language=language)


@pytest.mark.parametrize("form", ["csv", "utf-16", "xlsx", "xlsx from Excel"])
@pytest.mark.parametrize("fault", ["a wrong cell", "too many rows"])
def test_results_that_cannot_be_read_are_not_replaced_either(findings, monkeypatch, form, fault):
    pestscout.write_results("other.jsonl", findings)
    rows = [COLUMNS, *[("a.jpg", "nmed" if fault == "a wrong cell" else "none")] * 3]
    if "xlsx" in form:
        with xlsxwriter.Workbook(kept := Path("kept.xlsx"), {"constant_memory": form == "xlsx"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    else:
        (kept := Path("kept.csv")).write_text("\n".join(map(";".join, rows)), "utf-8" if form == "csv" else form)
    if fault == "too many rows":
        monkeypatch.setattr(table_size, "MAX_ROWS", 1)
    with pytest.raises(pestscout.PestscoutError, match="a results file, so it is not replaced"):
        report("other.jsonl", kept, model="m")


def test_a_report_past_the_limits_of_a_table_is_still_replaced(findings, monkeypatch):
    pestscout.write_results("results.csv", findings)
    monkeypatch.setattr(table_size, "MAX_ROWS", 0)
    for _ in range(2):
        report("results.csv", ["r.xlsx", "r.csv"], model="m")


def test_results_that_excel_saved_again_give_the_same_report(findings):
    pestscout.write_results("results.csv", findings)
    with Path("results.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    lines = [";".join(row).replace("0.9", "0,9") for row in (header, *sorted(rows, reverse=True))]
    Path("saved.csv").write_text("\r\n".join([*lines, ";;;"]), "gbk")
    saved, written = (report(name, model="m") for name in ("saved.csv", "results.csv"))
    assert (saved.species, saved.photos, saved.dates) == (written.species, written.photos, written.dates)


def test_the_camera_gives_the_place(findings):
    placing = camera_placing(Path("b.jpg"))
    assert (placing.latitude, placing.longitude) == (-33.5, 151.25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a survey"),
        (["absent.csv"], "no file absent.csv"),
        (["results.csv", "-o", "results.csv"], "one of the inputs"),
        (["other.csv", "-o", "r.html", "results.csv"], "a results file, so it is not replaced"),
        (["results.csv", "-o", "species.csv"], "a guide's table"),
        (["results.csv", "-o", "model.zip"], "is a model"),
        (["results.csv", "-o", "survey.zip"], "is a survey"),
        (["results.csv", "-o", "r.pdf"], "must end in"),
        (["results.csv", "--threshold", "aphid=5/acre"], "a threshold is"),
        (["results.csv", "--threshold", "aphyd=5"], "no species 'aphyd'"),
        (["results.csv", "--since", "June"], "'since' is not valid"),
        (["other.csv"], "not a results file"),
        (["wrong.jsonl"], "row 1: this is not a JSON object"),
    ],
)
def test_a_wrong_call_names_its_cause(findings, capsys, arguments, message):
    pestscout.write_results("results.csv", findings)
    Path("other.csv").write_text("a,b\n1,2\n")
    Path("species.csv").write_text("Species,Scientific name,Role\naphid,Aphis gossypii,pest\n")
    shutil.copy("m", "model.zip")
    shutil.copy(STORED, "survey.zip")
    Path("wrong.jsonl").write_text("[1]\n")
    assert run(["report", "-m", "m", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_survey_of_version_1_opens_and_is_left_as_it_was(tmp_path):
    """Never rebuild the stored file: it stands for the surveys that users have."""
    copy = Path(shutil.copy(STORED, tmp_path))
    made = report(copy, annotations=tmp_path / "guide")
    assert [(total.species, total.count, total.confirmed) for total in made.species] == [
        ("aphid", 2, 1),
        ("草地贪夜蛾", 1, 1),
        ("unknown", 1, 0),
    ]
    assert made.photos == {"checked": 2, "not_checked": 0, "unreadable": 1}
    assert [(row.species, row.watched, row.over_threshold) for row in made.flags] == [
        ("草地贪夜蛾", True, False),
        ("aphid", False, True),
    ]
    assert not any(row.over_threshold for row in report(copy, thresholds={"aphid": 9}).rows)
    assert report(copy) == made


@pytest.mark.parametrize(
    ("pragma", "message"), [("user_version = 99", "newer"), ("application_id = 1", "not a pestscout")]
)
def test_a_newer_or_foreign_file_is_refused_untouched(tmp_path, pragma, message):
    copy = Path(shutil.copy(STORED, tmp_path))
    with closing(sqlite3.connect(copy)) as db:
        db.execute(f"PRAGMA {pragma}")
    before = copy.read_bytes()
    with pytest.raises(pestscout.PestscoutError, match=message):
        Survey(copy)
    assert copy.read_bytes() == before
