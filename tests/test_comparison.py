"""`evaluate` as a researcher uses it."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from sklearn.metrics import roc_auc_score

import pestscout
from pestscout.cli import run
from pestscout.evaluation.zero_shot import area_under_curve
from pestscout.methods import METHODS
from pestscout.methods.prototypes import Prototypes

NAMES = ["<script>$1^$", *(f"class {number}" for number in range(1, 20))]
QUICK = ["steps=30", "patience=0", "rounds=1", "hidden=32", "gate.steps=30", "gate.hidden=32"]


@pytest.fixture(scope="module")
def xlsa17(tmp_path_factory, invent):
    """Twenty classes of ten photos: the first four unseen, the next four for validation."""
    folder, examples = tmp_path_factory.mktemp("xlsa17"), invent([10] * 20)
    labels, is_last = examples.labels, examples.photo_ranks >= 8
    savemat(folder / "res101.mat", {"features": examples.embeddings.T, "labels": labels[:, None] + 1})
    parts = {
        "trainval_loc": (labels >= 4) & ~is_last,
        "test_seen_loc": (labels >= 4) & is_last,
        "test_unseen_loc": labels < 4,
        "val_loc": labels // 4 == 1,
    }
    splits = {name: np.flatnonzero(rows)[:, None] + 1 for name, rows in parts.items()}
    splits["att"] = np.transpose([list(kind.traits.values()) for kind in examples.species])
    savemat(folder / "att_splits.mat", splits | {"allclasses_names": np.array(NAMES, dtype=object)[:, None]})
    return folder


@pytest.fixture
def trained_on(monkeypatch):
    rows = set()

    class Spy(Prototypes):
        @classmethod
        def fit(cls, examples, settings):
            rows.update(row.tobytes() for row in examples.embeddings)
            return super().fit(examples)

    monkeypatch.setitem(METHODS, "prototypes", Spy)
    return rows


@pytest.mark.parametrize(("protocol", "first_seen", "photos_each"), [("split", 4, 8), ("validation", 8, 6)])
def test_no_test_photo_of_a_fixed_split_trains(xlsa17, invent, trained_on, protocol, first_seen, photos_each):
    result, examples = pestscout.evaluate(xlsa17, protocol=protocol), invent([10] * 20)
    allowed = examples.rows((examples.labels >= first_seen) & (examples.photo_ranks < photos_each))
    assert trained_on == {row.tobytes() for row in allowed.embeddings}
    assert result.folds[0]["unseen"] == NAMES[first_seen - 4 : first_seen]
    assert min(result.t1, result.auc, result.s) > 70


def test_every_choice_of_unseen_classes(xlsa17):
    result = pestscout.evaluate(xlsa17, method="sae", unseen=2, unseen_only=True)
    assert len({frozenset(fold["unseen"]) for fold in result.folds}) == 190
    assert (result.protocol, result.h) == ("every", None)
    assert result.spread["t1"]["folds"] == pytest.approx(np.std([f["t1"] for f in result.folds], ddof=1), abs=0.01)
    with pytest.raises(pestscout.PestscoutError, match="184,756 ways"):
        pestscout.evaluate(xlsa17, unseen=10)


def test_a_run_can_be_repeated_from_its_record(xlsa17):
    changes = {"steps": 20, "seed": 7, "balance": False}
    first = pestscout.evaluate(xlsa17, method="dem", protocol="folds", folds=2, seeds=2, settings=changes)
    record = json.loads(json.dumps(first.as_dict()))
    assert (record["encoder"], record["semantics"], record["seeds"]) == ("res101.mat", "att", [7, 8])
    assert [(fold["fold"], fold["seed"]) for fold in record["folds"]] == [("0", 7), ("0", 8), ("1", 7), ("1", 8)]
    assert set(record["spread"]["h"]) == {"folds", "seeds"}
    again = pestscout.evaluate(record["data"], method="dem", protocol="folds", folds=1, settings=record["settings"])
    assert again.folds[0] == first.folds[0]


def test_methods_and_sweeps_side_by_side_with_a_report(xlsa17, tmp_path, capsys):
    methods, sweeps = ["--method", "cvae,visual-error", "--method", "sae"], ["shots=0,2", "kappa=0.1,1"]
    report = tmp_path / "report.html"
    arguments = [
        "evaluate",
        str(xlsa17),
        *methods,
        "--set",
        *QUICK,
        "--sweep",
        *sweeps,
        "--json",
        "--report",
        str(report),
    ]
    assert run(arguments) == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [(each["method"], *each["swept"].values()) for each in runs] == [
        *((method, shots) for method in ("cvae", "visual-error", "sae") for shots in (0, 2)),
        *(("sae", kappa) for kappa in (0.1, 1)),
    ]
    page = report.read_text(encoding="utf-8")
    titles = {title.partition(":")[0] for title in re.findall(r'<img src="data:image/png[^>]* alt="([^"]*)', page)}
    assert titles == {
        "Few-shot curve",
        "Sweep of kappa",
        "Real and generated features",
        "Visual error",
        "Confusion",
        "Class vectors",
        "Traits",
    }
    assert "<script" not in page
    assert "&lt;script" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "steps=5"], "no setting 'steps'"),
        (["--set", "steps"], "NAME=VALUE"),
        (["--sweep", "shots=-1"], "shots=-1 is wrong"),
        (["--sweep", "batch=1,2"], "no setting to sweep 'batch'"),
        (["--fine-tune"], "need its photos"),
        (["--set", "gate.thresholds=1", "--sweep", "gate.feature_map=no,yes"], "needs photos"),
        (["--set", "seed=1", "seed=2"], "seed twice"),
        (["--unseen", "0"], "two or more must be seen"),
        (["--seeds", "0"], "1 or more"),
        (["--unseen", "19"], "two or more must be seen"),
        (["--report", "species.csv"], ".html"),
        (["-m", "builtin", "--preset", "paper"], "scored as it is"),
    ],
)
def test_a_wrong_call_is_named(xlsa17, capsys, options, message):
    assert run(["evaluate", str(xlsa17), *options]) == 2
    assert message in capsys.readouterr().err


def test_methods_shows_the_papers_settings(capsys):
    assert run(["methods", "vsa-wgan"]) == 0
    assert re.search(r"hidden +\d+ +4096", capsys.readouterr().out)


@given(st.integers(0, 1000))
def test_auc_is_each_species_lead_against_the_rest(seed):
    scores, truth = np.random.default_rng(seed).integers(0, 5, (12, 3)).astype(float), np.arange(12) % 3
    leads = [scores[:, own] - np.delete(scores, own, axis=1).max(axis=1) for own in range(3)]
    expected = np.mean([roc_auc_score(truth == own, lead) for own, lead in enumerate(leads)])
    assert area_under_curve(scores, truth) == pytest.approx(100 * expected)
