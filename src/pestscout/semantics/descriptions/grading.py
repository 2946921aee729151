"""From the statements on one stage to its row of traits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from pestscout.semantics.descriptions import conventions
from pestscout.semantics.descriptions.conventions import BOLD, FINE, SPOTS, STRIPES, Grades
from pestscout.semantics.descriptions.kinds import implied_traits, lineage
from pestscout.semantics.descriptions.palette import BACK_COLOURS, Mix
from pestscout.semantics.descriptions.statements import TRUNK, WHOLE, WINGS, Statement
from pestscout.semantics.descriptions.visibility import cover, is_winged, weighed
from pestscout.standard_traits import STANDARD_TRAITS

Span = tuple[int, int]
_SIZES = ("tiny", "small", "medium", "large")
_LESSER_WORDS = 0.4
"""What further words for a trait add, beside the strongest."""
_MAIN_COLOUR = 0.72
_BODY_LIKE_WINGS = 0.7
_SPREAD_OUT = frozenset({"", "marking", "mottling", "wash", "sheen"})
"""Marks that are the main colour where no other is given."""
_FAINTEST = 0.05


@dataclass
class Row:
    grades: Grades = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    """The strongest words for each trait."""

    def add(self, trait: str, grade: float, span: Span) -> None:
        before = self.grades.get(trait)
        if before is None or grade > before:
            self.spans[trait] = span
        weaker, stronger = sorted((before or 0.0, min(grade, 1.0)))
        self.grades[trait] = stronger + _LESSER_WORDS * weaker * (1 - stronger)

    def group(self, name: str | tuple[str, ...]) -> Grades:
        return {trait: grade for trait, grade in self.grades.items() if trait.startswith(name)}


def graded(statements: Sequence[Statement], kind: str, kind_span: Span | None) -> Row:
    """Empty unless the statements themselves say something of looks."""
    row = Row()
    winged, lepidopteran = is_winged(statements, kind), "lepidopteran" in lineage(kind)
    seen = list(weighed(statements, kind))
    for statement, weight in seen:
        for trait, grade in _grades(statement, lepidopteran):
            if winged or not trait.startswith("wings"):
                row.add(trait, grade * weight, statement.span)
    _add_size(row, statements, lepidopteran)
    if not row.grades:
        return row
    painted = [each for each, weight in seen if each.colours and weight]
    grounds = {each.part for each in painted if each.mark in _SPREAD_OUT and not each.place}
    if grounds & WINGS:
        _bring_forward(row, "wings colour", _MAIN_COLOUR)
    if grounds & {WHOLE, "body", "back", "thorax", "abdomen", "wax"}:
        _bring_forward(row, "back colour", 0.6 if winged else _MAIN_COLOUR)
    elif lepidopteran and row.group("back colour"):
        _add_body_from_wings(row)
    if "butterfly" in lineage(kind):  # Its wings fold upright.
        row.grades.pop("wings shape folded over body", None)
    _add_plainness(row)
    span = kind_span or min(row.spans.values())
    _add_implied(row, kind, span)
    if not winged or kind == "aphid":  # Most aphids in a colony have no wings.
        for trait in STANDARD_TRAITS:
            if trait.startswith("wings"):
                row.grades[trait] = row.grades.get(trait, 0.0) * 0.25 * winged
                row.spans.setdefault(trait, span)
    row.grades = {trait: grade if grade >= _FAINTEST else 0.0 for trait, grade in row.grades.items()}
    return row


def _grades(statement: Statement, lepidopteran: bool) -> Iterator[tuple[str, float]]:
    part, mark = statement.part, statement.mark
    subject = "mark" if mark else "wings" if part in WINGS else part
    if statement.place and part == WHOLE and lepidopteran and not mark:
        subject = "wings"
    for quality in statement.qualities:
        # A "broad border" is not a broad wing, but a "pointed tip" is a pointed one.
        if not statement.place or mark or quality in {"pointed", "ragged", "glossy", "transparent", "leaflike"}:
            yield from conventions.QUALITIES.get(subject, {}).get(quality, {}).items()
    if part in WINGS:
        yield from ((f"wings colour {name}", share * cover(statement)) for name, share in statement.colours)
        yield from ((f"wings pattern {name}", grade) for name, grade in _wing_patterns(statement).items())
    elif part in conventions.BODY_SHARES:
        yield from _body_grades(statement)
    if part == "tail" and lepidopteran:
        qualities = set(statement.qualities)
        yield "wings shape tailed", 1.0 if "long" in qualities else 0.5 if "short" in qualities else 0.8
    elif part in {"horn", "tail"}:
        yield "tail shape tuft or horn", 0.35 if "short" in statement.qualities else 0.6
    elif part == "hair":
        sparse = statement.amount == "few" or bool(set(statement.qualities) & FINE)
        yield "overall surface hairy", 0.3 if sparse else 0.85 if statement.amount == "many" else 0.6


def _wing_patterns(statement: Statement) -> Grades:
    mark, place, qualities = statement.mark, statement.place, set(statement.qualities)
    bold, fine = bool(qualities & BOLD), bool(qualities & FINE)
    grades = dict(conventions.WING_PATTERNS.get(mark, {}))
    if mark in SPOTS and (bold or fine):
        grades = {"large spots": 0.9} if bold else {"small spots": 0.7}
    elif mark in STRIPES | {"marking"} and qualities & {"lengthwise", "crosswise"}:
        grades = {"long stripes" if "lengthwise" in qualities else "cross bands": 0.6 if mark == "line" else 0.9}
    elif mark == "veins" and not statement.colours:
        grades = {"contrasting veins": 0.4}
    if statement.amount == "one" and mark in SPOTS | {"eyespot", "streak", "marking"}:
        grades = _scaled(grades, 0.5 if fine or mark == "dot" else 0.7)
    if place == "margin" and mark in SPOTS | {"marking"}:
        grades = _scaled(grades, 0.45) | {"marginal dots": 0.45 if statement.amount == "one" else 0.85}
    elif place == "margin" and statement.colours and mark in STRIPES | {"", "wash", "sheen"}:
        width = 0.5 if fine or mark in {"line", "wash"} else 1.0 if bold else 0.85
        grades = _scaled(grades, 0.4) | {"dark margin": width * max(_darkness(statement.mix), 0.3)}
    elif place == "tip" and statement.colours:
        grades = _scaled(grades, 0.7) | {"contrasting tip": 0.8 if mark in {"", "patch"} else 0.4}
    elif place == "costa" or (place == "margin" and mark in STRIPES):
        grades = _scaled(grades, 0.5)
    elif place == "half" and statement.colours and not mark:
        grades = {"contrasting tip": 0.4}
    if not statement.certainty and place == "margin" and not mark:
        grades["dark margin"] = 0.0
    return grades


def _body_grades(statement: Statement) -> Iterator[tuple[str, float]]:
    part, mark, mix = statement.part, statement.mark, statement.mix
    share = conventions.BODY_SHARES[part]
    for colour, amount in statement.colours:
        for name, likeness in BACK_COLOURS[colour].items():
            yield f"back colour {name}", amount * likeness * share * cover(statement)
    ringed = mark in STRIPES and ("crosswise" in statement.qualities or mark == "band")
    ringed &= "lengthwise" not in statement.qualities
    if part in {"abdomen", "rear"} and mix:
        brightness = max(mix.get(colour, 0) for colour in ("yellow", "orange", "red", "pink", "blue"))
        yield "tail colour bright", brightness * (0.6 if mark else 0.8)
    if part in TRUNK | {WHOLE}:
        if (ringed and part not in {"head", "thorax"}) or (part == "abdomen" and mark in {"trim", "ring"}):
            yield "tail pattern banded", 0.85 if part == "abdomen" else 0.5
        if mark in STRIPES:
            yield "back pattern stripes", (0.3 if ringed else 0.75) * min(share * 1.3, 1)
        elif mark in SPOTS - {"ring"} | {"eyespot"}:
            yield "back pattern spots", (0.35 if statement.amount == "one" else 0.65) * min(share * 1.3, 1)


def _darkness(mix: Mix) -> float:
    return min(mix.get("black", 0) + mix.get("brown", 0) + mix.get("grey", 0) / 2, 1.0)


def _scaled(grades: Grades, factor: float) -> Grades:
    return {name: grade * factor for name, grade in grades.items()}


def _add_size(row: Row, statements: Sequence[Statement], lepidopteran: bool) -> None:
    """A measure overrules words such as "large", which mean large for its family."""
    measures = [each for each in statements if 0 < each.millimetres < conventions.LARGEST_MILLIMETRES]
    order = ("wingspan", "forewing length", "", "length") if lepidopteran else ("length", "", "wingspan")
    extent = next((name for name in order if any(each.extent == name for each in measures)), None)
    if extent is None:
        return
    measures = [each for each in measures if each.extent == extent]
    sizes = [each.millimetres for each in measures]
    size = max(sizes) if measures[0].stage in {"larva", "nymph"} else fmean(sizes)  # Of the last instar.
    size *= conventions.SPANS_PER.get(extent, 1.0) if lepidopteran else 1.0
    steps = conventions.SIZE_STEPS["wingspan" if lepidopteran or extent == "wingspan" else "length"]
    beyond = [1.0, *(min(max((size - low) / (high - low), 0.0), 1.0) for low, high in steps), 0.0]
    for index, name in enumerate(_SIZES):
        trait = f"overall size {name}"
        row.grades[trait], row.spans[trait] = beyond[index] - beyond[index + 1], measures[0].span


def _bring_forward(row: Row, group: str, least: float) -> None:
    """A text that describes only the underside, or only the female, describes what its reader will see."""
    grades = row.group(group)
    strongest = max(grades.values(), default=0.0)
    if 0.1 < strongest < least:
        row.grades |= _scaled(grades, least / strongest)


def _add_body_from_wings(row: Row) -> None:
    """A text that mentions only a red collar leaves the rest of the body the colour of the wings."""
    for trait, grade in row.group("wings colour").items():
        for name, likeness in BACK_COLOURS[trait.removeprefix("wings colour ")].items():
            row.add(f"back colour {name}", _BODY_LIKE_WINGS * likeness * grade**2, row.spans[trait])


def _add_plainness(row: Row) -> None:
    """Wings are plain in so far as a text that gives their colour finds no pattern to speak of."""
    colours, patterns = row.group("wings colour"), row.group("wings pattern")
    stated = patterns.pop("wings pattern plain", 0.0)
    busy = sum(grade for trait, grade in patterns.items() if not trait.endswith("transparent"))
    denied = [trait for trait, grade in patterns.items() if not grade]
    if stated:
        row.grades["wings pattern plain"] = stated * max(1 - busy / 3, 0.3)
    elif (colours or denied) and (grade := (0.8 if denied else 0.65) - 0.4 * busy) > 0:
        words = denied[0] if denied else max(colours, key=colours.__getitem__)
        row.add("wings pattern plain", grade, row.spans[words])


def _add_implied(row: Row, kind: str, span: Span) -> None:
    """The text's own words win, and they weaken what they contradict."""
    implied = implied_traits(kind)
    for group in ("overall size", "overall shape"):
        if any(row.group(group).values()):
            implied = {trait: grade for trait, grade in implied.items() if not trait.startswith(group)}
    for trait, opposite in (("broad", "narrow"), ("narrow", "broad")):
        if f"wings shape {trait}" in implied:
            implied[f"wings shape {trait}"] *= 1 - 0.85 * row.grades.get(f"wings shape {opposite}", 0.0)
    for trait, grade in implied.items():
        if trait not in row.grades or 0 < row.grades[trait] < grade:
            row.grades[trait] = grade
            row.spans.setdefault(trait, span)
