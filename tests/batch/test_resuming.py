import operator
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pestscout
from pestscout.batch import request
from pestscout.batch.engines import Answer
from pestscout.batch.jobs import Jobs
from pestscout.batch.journal import kept_journal, scratch_journal
from pestscout.batch.resuming import JournalledRun
from pestscout.cli import run
from pestscout.demo.drawn_guide import DRAWN_SPECIES
from pestscout.formats.model_file import read_model_file, write_model_file
from pestscout.results import Finding

JOURNAL = Path(".out.csv.pestscout-journal")
NAMES = [f"{number:02}.jpg" for number in range(12)]
# Runs the command line, and halts after five photos until it is killed.
HALTING = """
import sys, pestscout.cli, pestscout.cli.tally as tally
steps = iter(range(5, 0, -1))
tally.Tally.add = lambda self, rows: next(steps) == 1 and (print(flush=True), sys.stdin.read())
pestscout.cli.main()
"""


def identify(*options, output="out.csv"):
    return run(["identify", "in", "-m", "model", "-o", output, *options])


def unbroken(suffix=".csv", **options):
    """By way of the API that keeps no journal."""
    pestscout.write_results(f"unbroken{suffix}", pestscout.load("model").identify("in", **options))
    return Path(f"unbroken{suffix}").read_bytes()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.skipif(sys.platform == "win32", reason="signals are POSIX's")
@pytest.mark.parametrize(("sign", "suffix"), [("SIGKILL", ".csv"), ("SIGTERM", ".jsonl")])
def test_a_killed_run_goes_on_to_the_same_bytes(sign, suffix, identified, capsys):
    (output := Path(f"out{suffix}")).write_text("earlier")
    command = [sys.executable, "-c", HALTING, "identify", "in", "-m", "model", "-o", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        assert identify(output=output.name) == 2
        assert "another run is writing" in capsys.readouterr().err
        process.send_signal(getattr(signal, sign))
        process.wait()
    assert output.read_text() == "earlier"
    (journal,) = Path().glob(".*journal")
    assert identify(output=output.name) == 0
    assert "5 of 12 photos are done" in capsys.readouterr().err
    assert (identified, journal.exists()) == (NAMES[5:], False)
    assert output.read_bytes() == unbroken(suffix)


@pytest.mark.skipif(sys.platform == "win32", reason="file size limits are POSIX's")
def test_a_full_disk_costs_only_the_record_that_it_tore(identified, capsys):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        assert identify() == 2
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "error: out.csv: File too large" in capsys.readouterr().err
    whole = JOURNAL.read_bytes().count(b"]]]")
    identified.clear()
    assert (identify(), identified, whole > 0) == (0, NAMES[whole:], True)
    assert Path("out.csv").read_bytes() == unbroken()


def test_photos_that_changed_came_went_or_failed(stop_after, identified):
    whole = Path("in/03.jpg").read_bytes()
    Path("in/03.jpg").write_bytes(bytes(len(whole)))
    failed = Path("in/03.jpg").stat()
    stop_after(10)
    Path("in/03.jpg").write_bytes(whole)
    os.utime("in/03.jpg", ns=(failed.st_atime_ns, failed.st_mtime_ns))
    Path("in/00.jpg").rename("in/04b.jpg")
    os.utime("in/01.jpg", (1, 1))
    before = Path("in/02.jpg").stat()
    shutil.copy("in/11.jpg", "in/02.jpg")
    os.utime("in/02.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (identify(), identified) == (0, ["01.jpg", "02.jpg", "03.jpg", "04b.jpg", "10.jpg", "11.jpg"])
    assert Path("out.csv").read_bytes() == unbroken()


@pytest.mark.parametrize("change", ["model", "whole", "only", "crop", "draw", "code", "precision"])
def test_rows_that_were_made_another_way_are_not_used(change, stop_after, identified, monkeypatch, capsys):
    description, arrays = read_model_file(Path("model"))
    description["species"][0]["hosts"] = ["rice"]
    write_model_file(Path("model"), description, arrays)
    stop_after(6)
    if change == "model":
        write_model_file(Path("model"), description, arrays | {"calibration/choice": arrays["calibration/choice"] * 2})
    elif change == "code":
        monkeypatch.setattr(request, "code_digest", lambda: "another")
    elif change == "precision":
        monkeypatch.setattr(request, "load_network", lambda _: SimpleNamespace(precision="another"))
    options = {
        "whole": ["--whole"],
        "only": ["--only", DRAWN_SPECIES[0].name],
        "crop": ["--crop", "rice"],
        "draw": ["--draw", "drawn"],
    }
    assert (identify(*options.get(change, ())), identified) == (0, NAMES)
    assert "Starting over" in capsys.readouterr().err


def test_the_finders_precision_counts_only_where_it_finds(monkeypatch):
    def back_ends(precision):
        def load_network(recipe):
            return SimpleNamespace(precision=precision if recipe in model.finder.recipes else "int8")

        monkeypatch.setattr(request, "load_network", load_network)
        return [request.Request(model, whole).back_end for whole in (False, True)]

    model = pestscout.load()
    assert list(map(operator.eq, back_ends("int8"), back_ends("f32"))) == [False, True]


def test_a_model_is_known_by_its_content_and_a_slip_in_between_costs_nothing(stop_after, identified):
    stop_after(6)
    stop_after(2, whole=True)
    Path("model").rename("renamed")
    assert (run(["identify", "in", "-m", "renamed", "-o", "out.csv"]), identified) == (0, NAMES[6:])


@pytest.mark.parametrize("kind", ["voc", "coco"])
def test_drawings_annotations_and_tally_are_those_of_an_unbroken_run(kind, stop_after, identified, capsys):
    Path("in/07.jpg").write_bytes(b"")
    options = ["--draw", "drawn", "--annotations", "labels", "--format", kind]
    assert identify(*options) == 1
    expected = capsys.readouterr().out, contents("drawn"), contents("labels"), Path("out.csv").read_bytes()
    shutil.rmtree("drawn")
    shutil.rmtree("labels")
    stop_after(9, draw="drawn", annotations="labels", annotation_format=kind)
    Path("drawn/00.labelled.jpg").unlink()
    shutil.copy("drawn/02.labelled.jpg", "drawn/01.labelled.jpg")
    assert (identify(*options), identified) == (1, ["00.jpg", "01.jpg", "07.jpg", *NAMES[9:]])
    assert (capsys.readouterr().out, contents("drawn"), contents("labels"), Path("out.csv").read_bytes()) == expected


def test_a_foreign_file_is_not_believed_and_a_link_is_not_followed(identified, capsys):
    JOURNAL.symlink_to("model")
    assert (identify(), "in the way" in capsys.readouterr().err) == (2, True)
    JOURNAL.unlink()
    with kept_journal(Path("other"), "") as journal:
        journal.append({"from": "another version"})
        JOURNAL.write_bytes(Path("other").read_bytes() + b"\n" + Path("in/00.jpg").read_bytes())
    assert (identify(), identified) == (0, NAMES)
    assert Path("out.csv").read_bytes() == unbroken()


def test_the_longest_name_has_a_journal_too(stop_after, identified):
    stop_after(3, name := "x" * 251 + ".csv")
    assert (identify(output=name), identified) == (0, NAMES[3:])


class Reader:
    """An engine whose answer is the file's text, from the last job to the first."""

    def back_ends(self):
        return {"reader"}

    def answer(self, jobs):
        for number, job in reversed(list(zip(jobs.numbers.tolist(), jobs, strict=True))):
            yield Answer(number, [self.row(job.label)], "reader")

    def row(self, photo):
        return Finding(photo, "named", Path(photo).read_text(), confidence=0.1, shortlist=("a\n", "稻\udcb5"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from("abcde"), min_size=1, max_size=6),
            st.sets(st.sampled_from("abcde")),
            st.tuples(st.floats(0, 1), st.integers(0, 99), st.binary(max_size=9)),
        ),
        max_size=5,
    )
)
def test_whatever_befalls_the_photos_and_the_journal_the_rows_are_todays(runs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "journal")
        for turn, (names, changed, (place, lost, noise)) in enumerate(runs):
            for name in changed if turn else "abcde":
                Path(folder, name).write_text(name * (turn + 1))
            photos = [str(Path(folder, name)) for name in names]
            with kept_journal(path, "") as journal:
                rows = list(JournalledRun(Jobs.of(photos), Reader(), journal, "request"))
                content = path.read_bytes()
            assert rows == [[Reader().row(photo)] for photo in photos]
            cut = int(place * len(content))
            path.write_bytes(content[:cut] + noise + content[cut + lost :])


def test_memory_does_not_grow_with_the_journal():
    with scratch_journal() as journal:
        for number in range(3000):
            journal.append([f"{number:024}", "reader", None, [["x" * 1000]]])
        journal.was_empty = False
        tracemalloc.start()
        JournalledRun(Jobs.of(["in/00.jpg", "in/01.jpg"]), Reader(), journal, "request")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 100_000
