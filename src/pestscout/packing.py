"""A model's parts as the description and arrays of a model file, and back. docs/models.md gives the format."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from pestscout.arrays import Floats
from pestscout.detectors import DETECTORS
from pestscout.detectors.detector import Detector
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.locating import LocatingEncoder
from pestscout.errors import ModelError
from pestscout.examples import Examples
from pestscout.formats.model_file import Arrays
from pestscout.guide import Look, Species
from pestscout.methods import METHODS
from pestscout.naming import Namer
from pestscout.novelty.calibration import Calibration
from pestscout.novelty.gate import Gate
from pestscout.novelty.scorer import Scorer
from pestscout.semantics.kind_reader import NO_KINDS, KindReader
from pestscout.semantics.trait_reader import TraitReader


@dataclass(frozen=True)
class PackedExamples:
    """As they are stored. Only training needs them restored, which takes four or eight times the memory."""

    outline: Examples
    """With embeddings of no width."""
    arrays: Arrays

    def restored(self) -> Examples:
        return replace(self.outline, embeddings=self.embeddings())

    def embeddings(self, count: int | None = None) -> Floats:
        if (halves := self.arrays.get("halves")) is None:
            levels = self.arrays["levels"][:count]
        else:
            levels = np.dstack([halves[:count] >> 4, halves[:count] & 15]).reshape(-1, 2 * halves.shape[1])
        embeddings: Floats = levels.astype(self.arrays["step"].dtype)
        embeddings *= self.arrays["step"]  # In place, so that a stranger's shapes cannot broadcast to gigabytes.
        embeddings += self.arrays["lowest"]
        return embeddings


def pack(
    encoder: Encoder, namer: Namer, finder: Detector | None, examples: Examples, *, coarse: bool = False
) -> tuple[dict[str, Any], Arrays]:
    """`coarse` keeps the examples at half a byte a number. Done again and again, its errors would add up."""
    reader = namer.trait_reader
    finder_description, finder_arrays = finder.pack() if finder else (None, {})
    description = {
        "encoder": asdict(encoder),
        "species": [vars(kind) | {"looks": list(map(vars, kind.looks))} for kind in examples.species],
        "method": namer.method_name,
        "settings": dict(namer.settings),
        "finder": finder_description,
        "readable_traits": reader and reader.traits,
        "kinds": namer.kind_reader.kinds,
        **({"sentences": dict(examples.sentences)} if examples.sentences else {}),
    }
    sections = {
        "namer": {"photo_counts": namer.photo_counts},
        "method": _fields(namer.scorer.method),
        "gate": _fields(namer.scorer.gate) if namer.scorer.gate else {},
        "calibration": _fields(namer.calibration),
        "examples": {
            "labels": examples.labels,
            "photos": examples.photos,
            "stages": examples.stages,
            **_quantised(examples.embeddings, coarse),
        },
        "finder": finder_arrays,
        "trait_reader": {"weights": reader.weights, "intercepts": reader.intercepts} if reader else {},
        "kind_reader": {"weights": namer.kind_reader.weights, "intercepts": namer.kind_reader.intercepts},
    }
    return description, {f"{title}/{name}": values for title, part in sections.items() for name, values in part.items()}


def unpack(description: dict[str, Any], arrays: Arrays) -> tuple[Encoder, Namer, Detector | None, PackedExamples]:
    def section(title: str) -> Arrays:
        return {name.partition("/")[2]: values for name, values in arrays.items() if name.startswith(f"{title}/")}

    if (method := description["method"]) not in METHODS:
        raise ModelError(f"the model uses the method '{method}', which this pestscout lacks; upgrade to open it")
    species = tuple(map(_species, description["species"]))
    counts, stored, traits = arrays["namer/photo_counts"], section("examples"), description["readable_traits"]
    kind = LocatingEncoder if "foreground" in description["encoder"] else Encoder
    encoder, gate = kind.from_record(_with_tuples(description["encoder"])), section("gate")
    namer = Namer(
        species[: len(counts)],
        counts,
        method,
        description.get("settings", {}),  # Format 1 had only the defaults.
        Scorer(METHODS[method](**section("method")), Gate(**gate) if gate else None, encoder.with_map),
        Calibration(**section("calibration")),
        TraitReader(tuple(traits), **section("trait_reader")) if traits else None,
        KindReader(description["kinds"], **section("kind_reader")) if "kinds" in description else NO_KINDS,
    )
    finder = description["finder"]
    labels, sentences = stored["labels"], _with_tuples(description.get("sentences", {}))
    outline = Examples(
        species, len(counts), np.empty((len(labels), 0)), labels, stored["photos"], 0, stored.get("stages"), sentences
    )
    detector = finder and DETECTORS[finder["name"]].unpack(finder, section("finder"))
    return encoder, namer, detector, PackedExamples(outline, stored)


def _fields(record: Any) -> Arrays:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _species(record: dict[str, Any]) -> Species:
    looks = [Look(**_with_tuples(look)) for look in record.get("looks", ())]
    return Species(**_with_tuples(record | {"looks": looks}))


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}


def _quantised(embeddings: Floats, coarse: bool) -> Arrays:
    """A byte a number, or half: the error is far below the difference between two photos of one insect."""
    rows = embeddings if len(embeddings) else np.zeros((1, embeddings.shape[1]), np.float32)
    lowest = rows.min(axis=0)
    step = np.maximum((rows.max(axis=0) - lowest) / (15 if coarse else 255), 1e-12)
    levels = np.rint((embeddings - lowest) / step).astype(np.uint8)
    stored = {"halves": levels[:, ::2] << 4 | levels[:, 1::2]} if coarse else {"levels": levels}
    return stored | {"lowest": lowest, "step": step}
