"""Kills, full disks, lost networks, strangers' models and careless `-o`s."""

import csv
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from pestscout.cli import run
from pestscout.demo.drawn_guide import DRAWN_SPECIES
from pestscout.errors import ModelError
from pestscout.formats.model_file import read_model_file, write_model_file
from pestscout.runtime import weights

resource = pytest.importorskip("resource", reason="signals and file size limits are POSIX's")

SEEN = DRAWN_SPECIES[5].name
# Runs the command line, and halts with the first photo's rows written until it is signalled or its input ends.
HALTING = """
import sys, pestscout.cli, pestscout.cli.tally as tally
add = tally.Tally.add
def halt(self, findings):
    if self.statuses:
        print(flush=True)
        sys.stdin.read()
    return add(self, findings)
tally.Tally.add = halt
pestscout.cli.main()
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, drawn, model_path):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_path, "model")
    Path("guide").symlink_to(drawn / "guide")
    Path("in").mkdir()
    for name in ("000.jpg", "001.jpg"):
        shutil.copy(drawn / "new" / "photos" / SEEN / name, "in")


@pytest.fixture
def refusal(capsys):
    """The one line of a call that must fail, and leave every file as it was."""

    def message(arguments):
        before = files()
        assert run(arguments.split()) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert files() == before
        return line

    return message


def files():
    """But for the journal, which an unfinished run leaves for the next."""
    paths = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".pestscout-journal")
    return {str(path): path.read_bytes() for path in paths}


@contextmanager
def disk_full_after(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def halted(output):
    command = [sys.executable, "-c", HALTING, "identify", "in", "--whole", "-m", "model", "-o", output]
    with subprocess.Popen(
        command,
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job starts with it ignored.
    ) as process:
        assert process.stdout.readline() == "\n"
        yield process


def stranger(change):
    description, arrays = read_model_file(Path("model"))
    change(description, arrays)
    write_model_file(Path("model"), description, arrays)


def test_a_messy_folder_gives_a_row_a_photo_and_is_left_as_it_was():
    photo = Path("in/000.jpg").read_bytes()
    contents = {"=稻 田🐛/000.PNG": photo, "=稻 田🐛/cut.jpg": photo[:-999], "=稻 田🐛/empty.jpg": b""}
    Path("=稻 田🐛").mkdir()
    for name, content in (contents | dict.fromkeys(["in/._000.jpg", "in/.DS_Store", "in/Thumbs.db"], b"\0")).items():
        Path(name).write_bytes(content)
    Path("in/loop").symlink_to(".")
    before = files()
    assert run(["identify", "=稻 田🐛", "in", "-m", "model", "-o", "out.csv", "--draw", "in"]) == 1
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        _, *rows = csv.reader(file)
    assert [row[0] for row in rows] == [*(f"'{name}" for name in contents), "in/000.jpg", "in/001.jpg"]
    assert (rows[0][1:], rows[1][1], rows[2][1]) == (rows[3][1:], "error", "error")
    assert before.items() <= files().items()


class TestInterruptions:
    @pytest.mark.parametrize(("sign", "status", "lines"), [(signal.SIGINT, 130, 1), (signal.SIGTERM, 143, 0)])
    def test_a_signal_leaves_the_earlier_file_and_no_scratch(self, sign, status, lines):
        Path("out.xlsx").write_text("earlier")
        before = files()
        with halted("out.xlsx") as process:
            process.send_signal(sign)
            assert (process.wait(), process.stderr.read().count("\n"), files()) == (status, lines, before)

    def test_the_next_run_clears_what_a_kill_left_but_not_what_a_live_run_writes(self):
        Path("out.xlsx").write_text("earlier")
        with halted("live.csv") as live:
            with halted("out.xlsx") as killed:
                killed.kill()
            assert (Path("out.xlsx").read_text(), len(list(Path().glob(".*")))) == ("earlier", 5)
            assert run(["identify", "in", "-m", "model", "-o", "out.xlsx"]) == 0
            live.communicate()
        assert (live.returncode, list(Path().glob(".*"))) == (0, [])
        assert Path("live.csv").read_text().count("\n") == 3

    @pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
    @pytest.mark.parametrize(
        ("arguments", "output", "room"),
        [
            ("identify in --whole -m model -o out.csv", "out.csv", 200),
            ("identify in --whole -m model -o out.jsonl", "out.jsonl", 200),
            ("identify in --whole -m model -o out.xlsx", "out.xlsx", 200),
            ("identify in --whole -m model -o out.xlsx", "out.xlsx", 4000),
            ("identify in/000.jpg --whole -m model --draw in", "in/000.labelled.jpg", 2000),
            ("add new -m model -o model --traits wings_colour_red", "model", 2000),
        ],
    )
    def test_a_full_disk_is_named_and_costs_no_earlier_file(self, capsys, refusal, arguments, output, room):
        assert run(arguments.split()) == 0
        capsys.readouterr()
        with disk_full_after(room):
            assert refusal(arguments) == f"error: {output}: File too large"


class TestOverwriting:
    @pytest.mark.parametrize(
        ("original", "arguments", "cause"),
        [
            ("guide/species.csv", "identify in -m model -o a.csv", "a guide's table"),
            ("model", "identify in -m a.csv -o a.csv", "a model"),
            ("in/000.jpg", "identify a.xlsx -m model -o a.xlsx", "a photo"),
            ("model", "evaluate guide -m a.html --report a.html", "a model"),
            ("model", "identify in -m model --draw a", "is a file"),
            ("model", "identify in -m model --annotations a", "is a file"),
            ("model", "species -m a.xlsx -o a.xlsx", "not replaced"),
            ("guide/species.csv", "train guide -o a.yml", "not replaced"),
            ("in/000.jpg", "add new --photos a -o a", "not replaced"),
        ],
    )
    def test_an_input_is_never_replaced(self, refusal, original, arguments, cause):
        shutil.copy(original, arguments.split()[-1])
        assert cause in refusal(arguments)

    def test_nor_are_an_encoders_weights_or_a_pipe(self, refusal):
        safetensors.numpy.save_file({"a": np.zeros(1)}, "model.safetensors")
        assert "not replaced" in refusal("train guide -o model.safetensors")
        os.mkfifo("pipe")
        assert "a pipe" in refusal("train guide -o pipe")

    def test_a_model_of_any_name_may_replace_itself_and_stays_private(self):
        Path("model").rename("model.json").chmod(0o600)
        assert run(["add", "new", "-m", "model.json", "-o", "model.json", "--traits", "wings colour red"]) == 0
        assert Path("model.json").stat().st_mode & 0o777 == 0o600


class TestStrangersModel:
    @pytest.mark.parametrize(
        "change",
        [
            lambda description, arrays: arrays.update({"calibration/choice": np.zeros((7, 7))}),
            lambda description, arrays: arrays.update({"namer/photo_counts": np.zeros(0)}),
            lambda description, arrays: arrays.update({"calibration/sureness": np.full((2, 9), np.nan)}),
            lambda description, arrays: description["encoder"].update(side=10**9),
            lambda description, arrays: description.update(method="os.system\n\x1b[2J" * 999),
            lambda description, arrays: description["species"][5].update(name=[1]),
        ],
    )
    def test_nonsense_gets_one_harmless_line(self, refusal, change):
        stranger(change)
        line = refusal("identify in --whole -m model -o out.csv")
        assert line.isprintable()
        assert len(line) < 2100

    def test_a_revision_cannot_name_a_path(self):
        with pytest.raises(ModelError, match="no revision"):
            weights.download("facebook/dinov2-small", str(Path("x").absolute()))

    @pytest.mark.parametrize("kind", ["voc", "yolo", "coco"])
    def test_a_species_name_is_no_path_and_steers_no_terminal(self, capsys, kind):
        stranger(lambda description, _: description["species"][5].update(name="../../x\x1b]0;\a\u202e" + "y" * 10**4))
        before = set(files())
        assert run(["identify", "in", "-m", "model", "--draw", "a/b", "--annotations", "a/c", "--format", kind]) == 0
        assert {Path(name).parent.as_posix() for name in set(files()) - before} == {"a/b", "a/c"}
        assert "../../x?]0;??y" in capsys.readouterr().out

    def test_a_header_that_nests_deeply(self, refusal):
        safetensors.numpy.save_file({}, "model", {"pestscout": "[" * 100_000})
        assert "damaged" in refusal("species -m model")

    def test_a_newer_format(self, refusal):
        safetensors.numpy.save_file({}, "model", {"pestscout": json.dumps({"format": 99})})
        assert "newer pestscout" in refusal("identify in -m model")


class TestEncoders:
    @pytest.mark.parametrize("listens", [False, True], ids=["refuses", "stalls"])
    def test_a_hub_that_does_not_answer(self, monkeypatch, listens):
        from huggingface_hub import constants, hf_api

        with socket.socket() as server:
            server.bind(("127.0.0.1", 0))
            if listens:
                server.listen()
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
            monkeypatch.setattr(hf_api.api, "endpoint", f"http://127.0.0.1:{server.getsockname()[1]}")
            with pytest.raises(ModelError, match=r"cannot download the encoder 'a/b'.*--encoder"):
                weights.download("a/b", None, patience=0.1)

    def test_other_weights_are_refused(self, refusal):
        Path("other").mkdir()
        Path("other/config.json").write_text("{}")
        Path("other/model.safetensors").write_text("other")
        assert "is another" in refusal("identify in -m model --encoder other")

    def test_damage_in_the_hubs_cache_is_noticed(self):
        blob = Path(hashlib.sha256(b"weights").hexdigest())
        blob.write_bytes(b"weights")
        Path("model.safetensors").symlink_to(blob)
        weights.digest(Path())
        blob.write_bytes(b"weighs")
        with pytest.raises(ModelError, match=f"damaged; delete .*{blob}"):
            weights.digest(Path())
