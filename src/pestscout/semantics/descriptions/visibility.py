"""How much of what a statement says a typical photo shows, and on which parts."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from pestscout.semantics.descriptions import conventions
from pestscout.semantics.descriptions.conventions import BOLD, FINE, SPOTS
from pestscout.semantics.descriptions.kinds import WINGLESS_KINDS, lineage, shown
from pestscout.semantics.descriptions.statements import WHOLE, WINGS, Statement

_LATER_GROUND = 0.7
_WINGS_LIKE_BODY = frozenset({"beetle", "bug", "grasshopper", "moth"})
"""Kinds whose wings have the colour of the body, unless they are given their own."""
_ON_WINGLESS = {"abdomen": "body"}
"""A larva is nearly all abdomen."""
_BELLY_SHOWN = 0.2


def weighed(statements: Sequence[Statement], kind: str) -> Iterator[tuple[Statement, float]]:
    """Each with how much of it a photo shows, and for each part that shows it."""
    winged = is_winged(statements, kind)
    coloured = {each.part for each in statements if each.is_ground}
    sexes = {each.sex for each in statements if each.colours}
    grounds: set[tuple[str, str, str]] = set()
    for statement in statements:
        weight = statement.certainty
        if not statement.colours and not statement.mark:
            hidden = statement.part == "hindwing" and "transparent" in statement.qualities
            hidden &= "lepidopteran" not in lineage(kind)  # A moth with clear hindwings shows them.
            yield statement, weight * (shown(kind, "hindwing") if hidden else 1)
            continue
        if "female" in sexes and len(sexes) > 1:
            weight *= conventions.SEX_SHARES.get(statement.sex, 1.0)
        if statement.is_ground:
            ground = (statement.part, statement.side, statement.sex)
            weight *= _LATER_GROUND if ground in grounds else 1
            grounds.add(ground)
        parts = _showing(statement, kind, coloured) if winged else [_ON_WINGLESS.get(statement.part, statement.part)]
        if parts != [statement.part] and not statement.mark:  # A "large, green moth" has green wings, not large ones.
            yield replace(statement, colours=()), statement.certainty
            statement = replace(statement, qualities=())
        for part in parts:
            seen = shown(kind, "hindwing") if part == "hindwing" else 1.0
            if statement.side == "underside" and part != "tail":
                seen *= shown(kind, "underside") if part in WINGS or part == WHOLE else _BELLY_SHOWN
            yield replace(statement, part=part), weight * seen


def _showing(statement: Statement, kind: str, coloured: Set[str]) -> list[str]:
    """The parts of a winged insect that show a colour or a mark. `coloured` are those with a colour of their own."""
    groups, part = set(lineage(kind)), statement.part
    if part == WHOLE and "lepidopteran" in groups:
        return ["wings", "body"] if "moth" in groups and statement.is_ground and "body" not in coloured else ["wings"]
    others = (WINGS - {"hindwing"} | {WHOLE}) - {part}
    on_wing_cases = part == "back" and bool(statement.mark) and "beetle" in groups
    if on_wing_cases or (part in {WHOLE, "body"} and groups & _WINGS_LIKE_BODY and not coloured & others):
        return [part, "wings"]
    return [part]


def cover(statement: Statement) -> float:
    """The share of its part that a statement's colour fills."""
    qualities = set(statement.qualities)
    if not statement.mark and not statement.place:
        return 0.85 if statement.part in {"forewing", "hindwing"} else 1.0
    share = conventions.COVER[statement.mark] if statement.mark else conventions.PLACE_COVER[statement.place]
    share *= 1.45 if qualities & BOLD else 0.55 if qualities & FINE else 1.0
    return share * {"one": 0.6 if statement.mark in SPOTS else 0.9, "many": 1.15}.get(statement.amount, 1.0)


def is_winged(statements: Sequence[Statement], kind: str) -> bool:
    if any(each.stage != "adult" for each in statements):
        return False
    wingless = kind in WINGLESS_KINDS or any("wingless" in each.qualities for each in statements)
    return not wingless or any(each.part in WINGS and each.certainty for each in statements)
