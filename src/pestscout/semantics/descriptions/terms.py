"""A text's own embedding: concepts that keep what the traits lose, such as which colour goes with which mark."""

from collections.abc import Iterator, Sequence

from pestscout.semantics.descriptions.kinds import lineage
from pestscout.semantics.descriptions.statements import WHOLE, WINGS, Statement
from pestscout.semantics.descriptions.visibility import cover, weighed

_MARKS = {
    "dot": "spots", "spot": "spots", "ring": "spots", "crescent": "spots", "speckles": "spots", "patch": "patches",
    "eyespot": "eyespots", "band": "bands", "stripe": "bands", "line": "lines", "streak": "lines", "veins": "veins",
    "mottling": "mottling", "wash": "wash", "sheen": "wash", "fringe": "fringe", "trim": "trim", "marking": "spots",
}  # fmt: skip
"""Writers disagree on dot or spot, and on stripe or band."""


def terms_of(statements: Sequence[Statement], kind: str) -> dict[str, float]:
    terms = dict.fromkeys(set(lineage(kind)) - {"insect"}, 1.0)
    for statement, weight in weighed(statements, kind):
        for term, strength in _terms(statement):
            terms[term] = max(terms.get(term, 0.0), min(strength, 1.0) * weight**0.5)
    return {term: strength for term, strength in terms.items() if strength}


def _terms(statement: Statement) -> Iterator[tuple[str, float]]:
    part = "wings" if statement.part == "wing cases" else "body" if statement.part == WHOLE else statement.part
    mark, place = _MARKS.get(statement.mark, ""), statement.place
    on_wings = statement.part in WINGS
    owner = "" if on_wings else f"{part} "
    if part in {"detail", "legs", "antennae"} and statement.colours:
        return
    if mark:
        yield f"{owner}{mark}", 0.7
        if place:
            yield f"{owner}{place} {mark}", 0.6
    else:
        yield from ((f"{'wings' if on_wings else part} {quality}", 0.5) for quality in statement.qualities)
    if part in {"tail", "horn", "hair", "wax"}:
        yield part, 0.7
    for colour, share in statement.colours:
        area = share * cover(statement) ** 0.5
        if mark:
            yield f"{owner}{colour} {mark}", share * 0.8
        if place:
            yield f"{owner}{place} {colour}", share * 0.6
        if on_wings and statement.side == "underside":
            yield f"underside {colour}", area
        elif on_wings:
            wings = [part] if part != "wings" else ["forewing", "hindwing"]
            yield from ((f"{wing} {colour}", area) for wing in wings)
        else:
            yield f"{part} {colour}", area
