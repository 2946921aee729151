"""The papers' figures."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from PIL import Image
from sklearn.manifold import TSNE

from pestscout.arrays import Floats, Integers, Item, unit_rows
from pestscout.evaluation.exhibits import Cloud, Exhibits, VisualErrors
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.wording import FIGURES, title_of
from pestscout.formats.drawing import cjk_font_path
from pestscout.semantics.traits import centred, trait_table

_SEEN, _UNSEEN = "#2b6cb0", "#dd6b20"
# Beyond this many, names would overlap.
_MOST_NAMES = 70
_SIDES = ((0, 8, "center"), (0, -9, "center"), (5, 0, "left"), (-5, 0, "right"))


class Plot(NamedTuple):
    title: str
    note: str
    picture: Image.Image


def plots_of(runs: Sequence[Evaluation]) -> list[Plot]:
    names = "".join(
        kind.name + "".join(kind.traits) for run in runs[:1] if run.exhibits for kind in run.exhibits.species
    )
    with styled_for(names):
        return [Plot(title, note, _picture(figure)) for title, note, figure in _figures(runs)]


@contextmanager
def styled_for(names: str) -> Iterator[None]:
    """Figures that are made and drawn in this block have a font with these characters."""
    families = ["DejaVu Sans"]
    if not names.isascii() and (path := cjk_font_path()):
        fontManager.addfont(path)
        families.append(FontProperties(fname=path).get_name())
    # A `$` in a name is not mathematics.
    style: Any = {"font.family": families, "font.size": 9, "text.parse_math": False, "axes.spines.top": False}
    with matplotlib.rc_context(style | {"axes.spines.right": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The lack of a font has been reported once.
        yield


def _figures(runs: Sequence[Evaluation]) -> Iterator[tuple[str, str, Figure]]:
    for name in dict.fromkeys(name for run in runs for name in run.swept):
        title = "Few-shot curve" if name == "shots" else f"Sweep of {name}"
        note = "Means over folds and seeds. These are test figures: a setting that is picked from them is flattered."
        yield title, note, _sweep(name, [run for run in runs if name in run.swept])
    inside = [(run, run.exhibits) for run in runs if run.exhibits]
    for run, (cloud, exhibits) in _firsts((run, (each.cloud, each)) for run, each in inside if each.cloud):
        note = "Unseen species of the first fold, in one t-SNE. The generator saw no photo of them but any shots."
        yield f"Real and generated features: {title_of(run)}", note, _cloud(cloud, exhibits)
    for run, errors in _firsts((run, each.errors) for run, each in inside if each.errors):
        note = "Test photos of the first fold. The thresholds were fitted on validation species."
        yield f"Visual error: {title_of(run)}", note, _errors(errors)
    for run, exhibits in _firsts(inside):
        note = "Each row is a true species, in shares of its specimens over all folds."
        assert run.confusion is not None
        yield f"Confusion: {title_of(run)}", note, _confusion(run.confusion, exhibits)
    for _, exhibits in inside[:1]:
        if not (traits := list(dict.fromkeys(trait for kind in exhibits.species for trait in kind.traits))):
            continue
        table = trait_table(exhibits.species, traits)
        yield "Class vectors", "t-SNE; species that lie together have like traits.", _class_vectors(table, exhibits)
        yield "Traits", "A row a species. Grey is not stated.", _heat_map(table, traits, exhibits)


def _firsts(shown: Iterable[tuple[Evaluation, Item]]) -> Iterable[tuple[Evaluation, Item]]:
    """The first run of each method stands for it."""
    by_method: dict[str, tuple[Evaluation, Item]] = {}
    for run, item in shown:
        by_method.setdefault(run.method, (run, item))
    return by_method.values()


def _picture(figure: Figure) -> Image.Image:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return Image.open(content)


def _axes(width: float, height: float, columns: int = 1, **shared: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(1, columns, squeeze=False, **shared)[0])


def _sweep(name: str, runs: Sequence[Evaluation]) -> Figure:
    measures = [each for each in ("t1", "u", "s", "h", "accuracy") if getattr(runs[0], each) is not None]
    figure, panels = _axes(2.7 * len(measures) + 0.3, 2.9, max(len(measures), 1), sharey=True)
    for panel, measure in zip(panels, measures, strict=False):
        for method in dict.fromkeys(run.method for run in runs):
            own = [run for run in runs if run.method == method]
            # Evenly spaced, as sweeps are often geometric or not numbers at all.
            panel.plot(
                [str(run.swept[name]) for run in own], [getattr(run, measure) for run in own], "o-", label=method
            )
        panel.set(title=FIGURES[measure][0], xlabel="photos of each unseen species" if name == "shots" else name)
        panel.grid(axis="y", alpha=0.3)
    panels[0].set_ylabel("%")
    panels[0].legend(frameon=False)
    return figure


def _flattened(points: Floats) -> Floats:
    perplexity = min(30, max((len(points) - 1) / 4, 1))
    return np.asarray(TSNE(perplexity=perplexity, init="random", random_state=0).fit_transform(unit_rows(points)))


def _dots(panel: Axes, places: Floats, **style: Any) -> None:
    panel.scatter(places[:, 0], places[:, 1], **style)


def _cloud(cloud: Cloud, exhibits: Exhibits) -> Figure:
    figure, panels = _axes(11, 4.4, 2, sharex=True, sharey=True)
    places = _flattened(cloud.features)
    for panel, title, rows in zip(panels, ("real", "generated"), (cloud.is_real, ~cloud.is_real), strict=True):
        _dots(panel, places[~rows], s=6, color="#e2e8f0")
        for label in np.unique(cloud.labels):
            _dots(panel, places[rows & (cloud.labels == label)], s=12, label=f" {exhibits.species[label].name}")
        panel.set(title=title, xticks=[], yticks=[])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _errors(errors: VisualErrors) -> Figure:
    figure, (panel,) = _axes(7.5, 3.2)
    edges = np.histogram_bin_edges(np.concatenate([errors.seen, errors.unseen]), 50).tolist()
    for name, values, colour in (("seen", errors.seen, _SEEN), ("unseen", errors.unseen, _UNSEEN)):
        panel.hist(
            values, edges, weights=np.ones(len(values)) / max(len(values), 1), alpha=0.6, color=colour, label=name
        )
    lower, upper = errors.thresholds
    lines = {"threshold": lower} if lower == upper else {"only seen below": lower, "only unseen above": upper}
    for (name, threshold), dashes in zip(lines.items(), ("--", ":"), strict=False):
        if np.isfinite(threshold):
            panel.axvline(threshold, color="black", linestyle=dashes, label=name)
    panel.set(xlabel="log of the visual error, in spreads above that of seen species", ylabel="share of specimens")
    panel.legend(frameon=False)
    return figure


def _name_ticks(panel: Axes, rows: Sequence[str], columns: Sequence[str]) -> None:
    if len(rows) <= _MOST_NAMES:
        panel.set_yticks(range(len(rows)), rows, fontsize=8)
    if len(columns) <= _MOST_NAMES:
        panel.set_xticks(range(len(columns)), columns, rotation=90, fontsize=8)


def _confusion(counts: Integers, exhibits: Exhibits) -> Figure:
    side = np.clip(0.16 * len(counts) + 3.5, 5, 10)
    figure, (panel,) = _axes(side + 0.8, side)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # On a root scale, as the mistakes that matter are a few percent each.
    figure.colorbar(panel.imshow(shares, cmap="Blues", norm=matplotlib.colors.PowerNorm(0.5, 0, 1)), shrink=0.6)
    _name_ticks(panel, *[[kind.name for kind in exhibits.species]] * 2)
    panel.set(xlabel="guess", ylabel="truth")
    return figure


def _class_vectors(table: Floats, exhibits: Exhibits) -> Figure:
    figure, (panel,) = _axes(11, 6.5)
    places = _flattened(centred(table, table))
    for name, rows, colour in (
        ("seen", ~exhibits.is_unseen, _SEEN),
        ("unseen in the first fold", exhibits.is_unseen, _UNSEEN),
    ):
        _dots(panel, places[rows], s=22, color=colour, label=name)
    panel.set(xticks=[], yticks=[])
    panel.margins(0.1)
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    if len(places) <= _MOST_NAMES:
        figure.draw_without_rendering()  # Settles the layout, so that names can be measured.
        _label_dots(panel, places, [kind.name for kind in exhibits.species])
    return figure


def _label_dots(panel: Axes, places: Floats, names: Sequence[str]) -> None:
    """Each name goes to the first side of its dot where it covers the fewest others."""
    taken: list[Bbox] = []
    for name, place in zip(names, places.tolist(), strict=True):
        label = panel.annotate(
            name, place, (0, 0), textcoords="offset points", fontsize=8, va="center", in_layout=False
        )

        def overlaps(side: tuple[int, int, str], label: Annotation = label) -> int:
            label.set(position=side[:2], ha=side[2])
            return int(label.get_window_extent().count_overlaps(taken))

        overlaps(min(_SIDES, key=overlaps))
        taken.append(label.get_window_extent())


def _heat_map(table: Floats, traits: Sequence[str], exhibits: Exhibits) -> Figure:
    figure, (panel,) = _axes(11, np.clip(0.16 * len(table) + 2.8, 3.5, 10))
    colours = matplotlib.colormaps["YlGnBu"].with_extremes(bad="#cbd5e0")
    figure.colorbar(panel.imshow(table, cmap=colours, aspect="auto", interpolation="nearest"), shrink=0.6)
    _name_ticks(panel, [kind.name for kind in exhibits.species], traits)
    return figure
