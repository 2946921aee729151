import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import pestscout
from pestscout.cli import run
from pestscout.formats import storage
from pestscout.formats.results_file import COLUMNS
from pestscout.results import Finding
from pestscout.survey.results_reading import read_results


def identify(photos, output, *options):
    return run(["identify", photos, "-m", "model", "-o", output, *options])


def json_rows(path):
    return list(map(json.loads, Path(path).read_text().splitlines()))


@pytest.fixture
def bucket(monkeypatch):
    """`fake://NAME` is the file NAME in this folder, behind a file system that is not local."""
    Path("bucket").mkdir()
    system = fs.SubTreeFileSystem(str(Path("bucket").absolute()), fs.LocalFileSystem())
    monkeypatch.setattr(storage, "_open", lambda uri: (system, uri.partition("?")[0].rpartition("@")[2]))
    return Path("bucket")


def test_parquet_has_the_rows_of_json_lines_and_is_read_back():
    Path("in/03.jpg").write_bytes(b"")
    assert [identify("in", name) for name in ("out.jsonl", "out.parquet", "out.parquet")] == [1, 1, 1]
    assert pq.read_table("out.parquet").to_pylist() == json_rows("out.jsonl")
    assert list(read_results(Path("out.parquet"))) == list(read_results(Path("out.jsonl")))
    assert run(["report", "out.parquet", "-m", "model", "-o", "counts.csv"]) in (0, 1)
    assert Path("counts.csv").read_text(encoding="utf-8-sig").count("\n") > 1


def retyped(table, names, change):
    return pa.table({name: change(table[name]) if name in names else table[name] for name in table.column_names})


@pytest.mark.parametrize(
    "saved_again",
    [
        lambda table: table.select(table.column_names[::-1]),
        lambda table: table.drop_columns(["basis", "role", "shortlist"]),
        lambda table: retyped(table, ["photo", "status", "species"], pa.ChunkedArray.dictionary_encode),
        lambda table: retyped(table, ["photo", "status", "species"], lambda cells: cells.cast(pa.large_string())),
        lambda table: retyped(table, ["xmax"], lambda cells: cells.cast(pa.decimal128(22, 3))),
        lambda table: retyped(table, ["xmax"], lambda _: pa.array([9.125, float("nan")])),
    ],
)
def test_parquet_that_was_saved_again_gives_the_same_rows(saved_again):
    findings = [Finding("a.jpg", "named", "aphid", "aphid", 0.9, None, 0, 0, 9, 9), Finding("b.jpg", "none")]
    pestscout.write_results("out.parquet", findings)
    pq.write_table(saved_again(pq.read_table("out.parquet")), "again.parquet")
    assert list(read_results(Path("again.parquet"))) == findings


@pytest.mark.parametrize("findings", [[], [Finding("\udcb5.jpg", "none")]])
def test_the_schema_does_not_depend_on_the_rows(findings):
    pestscout.write_results("out.parquet", findings)
    types = dict.fromkeys(COLUMNS, pa.string()) | dict.fromkeys(["xmin", "ymin", "xmax", "ymax"], pa.int64())
    types |= dict.fromkeys(["confidence", "box_score"], pa.float64())
    types |= dict.fromkeys(["traits_agreed", "traits_disagreed", "shortlist", "sentences"], pa.list_(pa.string()))
    assert pq.read_schema("out.parquet") == pa.schema(types)


def test_a_damaged_parquet_file_is_named():
    Path("cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(pestscout.PestscoutError, match=r"cut\.parquet is not a Parquet file"):
        list(read_results(Path("cut.parquet")))


def test_a_uri_gives_the_rows_and_drawings_of_its_folder():
    for name in ("a/1.jpg", "a-b/1.JPG", "a b.jpg", ".hidden/1.jpg", "a/1.labelled.jpg", "notes.txt"):
        Path("in", name).parent.mkdir(exist_ok=True)
        shutil.copy("in/00.jpg", Path("in", name))
    Path("in/03.jpg").write_bytes(Path("in/03.jpg").read_bytes()[:-999])
    folder = Path("in").absolute()
    assert identify(str(folder), "plain.jsonl", "--draw", "plain") == 1
    assert identify(f"{folder.as_uri()}/", Path("uri.jsonl").absolute().as_uri(), "--draw", "uri") == 1
    assert json_rows("uri.jsonl") == [row | {"photo": f"file://{row['photo']}"} for row in json_rows("plain.jsonl")]
    plain, uri = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("plain", "uri"))
    assert plain == uri


def test_a_run_in_object_storage_goes_on_and_leaves_one_object(bucket, stop_after, identified):
    shutil.copytree("in", bucket / "in")
    photos, output = "fake://key:secret@in?option=1", "fake://key:secret@in/out.parquet"
    stop_after(10, output, photos)
    shutil.copy("in/11.jpg", bucket / "in/02.jpg")
    assert (identify(photos, output), identified) == (0, ["02.jpg", "10.jpg", "11.jpg"])
    assert identify(photos, output) == 0
    assert pq.read_table(bucket / "in/out.parquet")["photo"].to_pylist() == [f"fake://in/{n:02}.jpg" for n in range(12)]
    assert len(list((bucket / "in").iterdir())) == 13


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in -o bucket/theirs.parquet", "no earlier result"),
        ("in -o fake://k:secret@theirs.parquet", "no earlier result"),
        ("in -o bucket/parts.parquet", "is a folder"),
        ("in -o fake://k:secret@parts.parquet", "is a folder"),
        ("in -o fake://k:secret@out.csv", "must end in .parquet"),
        ("in -o fake://k:secret@nowhere/out.parquet", "cannot be used"),
        ("fake://k:secret@parts.parquet", "no photos in"),
        ("fake://k:secret@in --annotations labels", "not a URI"),
        ("in --draw fake://k:secret@drawn", "not to a URI"),
        ("in --ray ray://head", "HOST:PORT"),
    ],
)
def test_refusals_come_before_any_work(arguments, cause, bucket, identified, capsys):
    pq.write_table(pa.table({"photo": ["a"], "status": ["b"], "theirs": [1]}), bucket / "theirs.parquet")
    (bucket / "parts.parquet").mkdir()
    assert run(["identify", "-m", "model", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert (cause in line, "secret" in line, identified) == (True, False, [])


@pytest.mark.parametrize("option", ["-o out.parquet", "--ray local"])
def test_without_the_extra(option, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert run(["identify", "in", "-m", "model", *option.split()]) == 2
    assert "pestscout[ray]" in capsys.readouterr().err


def test_a_plain_run_imports_nothing_of_the_extra():
    script = "import sys, pestscout.batch.runs; sys.exit(bool({'ray', 'pyarrow', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
