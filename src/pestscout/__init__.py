"""Find, count and name crop pests in field photos, including species with no photos.

>>> import pestscout
>>> findings = pestscout.load().identify("field-photos")
>>> pestscout.count_species(findings)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pestscout.errors import GuideError, ModelError, PestscoutError, PhotoError
from pestscout.progress import on_progress
from pestscout.results import Finding, count_species

if TYPE_CHECKING:
    from pestscout.batch.runs import identify_batch
    from pestscout.demo.story import Demo, run_demo
    from pestscout.evaluation.ablations import Ablations, ablate_cvl
    from pestscout.evaluation.protocols import compare, evaluate
    from pestscout.evaluation.report import write_report
    from pestscout.evaluation.scores import Evaluation
    from pestscout.formats.annotations.writing import write_annotations
    from pestscout.formats.results_file import write_results
    from pestscout.formats.species_writing import write_species
    from pestscout.guide import Species
    from pestscout.model import KnownSpecies, Model, load
    from pestscout.semantics.descriptions import Reading, read_description
    from pestscout.survey.reports.reporting import report
    from pestscout.survey.reports.summary import Report
    from pestscout.training.adding import add
    from pestscout.training.models import train

# Imported on first use, so that `pestscout --help` does not wait for NumPy, nor `identify` for the training code.
_HOMES = {
    "Ablations": "evaluation.ablations",
    "Demo": "demo.story",
    "Evaluation": "evaluation.scores",
    "KnownSpecies": "model",
    "Model": "model",
    "Reading": "semantics.descriptions",
    "Report": "survey.reports.summary",
    "Species": "guide",
    "ablate_cvl": "evaluation.ablations",
    "add": "training.adding",
    "compare": "evaluation.protocols",
    "evaluate": "evaluation.protocols",
    "identify_batch": "batch.runs",
    "load": "model",
    "read_description": "semantics.descriptions",
    "report": "survey.reports.reporting",
    "run_demo": "demo.story",
    "train": "training.models",
    "write_annotations": "formats.annotations.writing",
    "write_report": "evaluation.report",
    "write_results": "formats.results_file",
    "write_species": "formats.species_writing",
}

__all__ = [
    "Ablations",
    "Demo",
    "Evaluation",
    "Finding",
    "GuideError",
    "KnownSpecies",
    "Model",
    "ModelError",
    "PestscoutError",
    "PhotoError",
    "Reading",
    "Report",
    "Species",
    "ablate_cvl",
    "add",
    "compare",
    "count_species",
    "evaluate",
    "identify_batch",
    "load",
    "on_progress",
    "read_description",
    "report",
    "run_demo",
    "train",
    "write_annotations",
    "write_report",
    "write_results",
    "write_species",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pestscout' has no attribute '{name}'")
    return getattr(import_module(f"pestscout.{_HOMES[name]}"), name)
