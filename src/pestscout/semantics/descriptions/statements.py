"""What each phrase says, and of which stage, sex, side and part."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pestscout.semantics.descriptions.clauses import Clause
from pestscout.semantics.descriptions.kinds import LARVAL_KINDS
from pestscout.semantics.descriptions.palette import Mix, mix_of
from pestscout.semantics.descriptions.phrases import Phrase, phrases_of, with_predicates
from pestscout.semantics.descriptions.tokens import Token, token_at

WHOLE = "whole"
WINGS = frozenset({"wings", "forewing", "hindwing", "wing cases"})
TRUNK = frozenset({"body", "back", "thorax", "head", "abdomen", "rear", "belly"})
_BEARERS = WINGS | TRUNK | {"antennae", "legs"}
_DEGREES = {"faint": 0.45, "absent": 0.0}
_LONGEST_EVIDENCE = 80
_HOSTS = frozenset({"veins", "fringe", "eyespot"})
"""Marks whose own marks are only a part of them."""


@dataclass(frozen=True)
class Statement:
    stage: str
    span: tuple[int, int]
    """Where its words are in the text."""
    part: str = WHOLE
    mark: str = ""
    """Empty where the colours and qualities are the part's own."""
    place: str = ""
    side: str = ""
    sex: str = ""
    colours: tuple[tuple[str, float], ...] = ()
    qualities: tuple[str, ...] = ()
    amount: str = ""
    certainty: float = 1.0
    """0 for a denial."""
    extent: str = ""
    millimetres: float = 0

    @property
    def mix(self) -> Mix:
        return dict(self.colours)

    @property
    def is_ground(self) -> bool:
        """Whether it gives the colour of a whole part."""
        return bool(self.colours and self.certainty) and not self.mark and not self.place


@dataclass
class _Topic:
    """What a clause is about unless it says otherwise."""

    stage: str
    parts: tuple[str, ...] = (WHOLE,)
    side: str = ""
    sex: str = ""
    extent: str = ""
    sex_in_passing: bool = False
    """Whether the sex was named after a comma, so that a semicolon ends it: "orange, female paler; tips black"."""
    on_mark: bool = False
    place: str = ""


def statements_of(sentences: Iterable[list[Clause]], stage: str) -> Iterator[Statement]:
    topic = _Topic(stage)
    turned_over = False
    for sentence in sentences:
        opening = [token.name for clause in sentence[:1] for token in clause.tokens if token.role != "article"][:1]
        # "Below, FW orange. HW brown" is still below.
        stays = turned_over and topic.side == "underside" and opening in (["forewing"], ["hindwing"])
        turned_over = stays or opening == ["underside"]
        topic = _Topic(topic.stage, ("wings",), "underside") if stays else _Topic(topic.stage)
        anatomical = any(token.role in {"part", "side"} for clause in sentence for token in clause.tokens)
        for clause, phrases in _with_afterthoughts(sentence):
            _enter(topic, clause, phrases)
            yield from _sizes(topic, clause.tokens)
            yield from _looks(topic, with_predicates(phrases), anatomical)


def _with_afterthoughts(sentence: Sequence[Clause]) -> list[tuple[Clause, list[Phrase]]]:
    """Chinese gives a mark's colour after a comma: 有一圆斑，黑色."""
    parsed: list[tuple[Clause, list[Phrase]]] = []
    for clause in sentence:
        phrases = phrases_of(clause.tokens)
        bare = len(phrases) == 1 and not phrases[0].nouns and phrases[0].opener != "with"
        last = parsed[-1][1][-1] if parsed and parsed[-1][1] else Phrase()
        if bare and clause.tokens[0].chinese and last.names("mark") and not last.names("colour"):
            last.describe(phrases[0].modifiers)
        else:
            parsed.append((clause, phrases))
    return parsed


def _enter(topic: _Topic, clause: Clause, phrases: Sequence[Phrase]) -> None:
    """Moves the topic to what this clause names."""
    named = [noun for phrase in phrases if phrase.opener != "at" for noun in phrase.nouns]
    stages = [name for phrase in phrases if phrase.opener in {"", "is"} for name in phrase.names("stage")]
    if phrases and phrases[0].names("part"):  # "The head of the larva"
        stages += [name for phrase in _whereabouts(phrases, 0) for name in phrase.names("stage")]
    stages += ["larva" if noun.name in LARVAL_KINDS else "adult" for noun in named if noun.role == "kind"]
    if topic.stage != "pupa":  # A pupa has wing cases.
        stages += ["adult" for phrase in phrases if phrase.certainty and WINGS & set(phrase.names("part"))]
    adult_words = {"forewing", "hindwing", "wingspan", "male", "female", "either"}
    stages += ["adult" for token in clause.tokens if token.name in adult_words]
    if stages and stages[0] != topic.stage:
        topic.stage, topic.parts, topic.side, topic.sex, topic.extent = stages[0], (WHOLE,), "", "", ""
    sides, sexes = ([name for phrase in phrases for name in phrase.names(role)] for role in ("side", "sex"))
    strayed = not set(topic.parts) <= WINGS | TRUNK
    if sexes or any(noun.role in {"stage", "kind"} for noun in named):
        topic.parts = topic.parts if clause.after == "comma" and sexes else (WHOLE,)
        topic.side = "" if clause.after != "comma" else topic.side
    if (sides and (clause.after != "comma" or strayed)) or (strayed and clause.after == "semicolon"):
        topic.parts = (WHOLE,)
    if WINGS & {noun.name for noun in named} and set(topic.parts) <= TRUNK:
        topic.side = ""
    if phrases and phrases[0].opener != "at" and TRUNK & set(phrases[0].names("part")):
        topic.side, topic.sex = "", topic.sex if clause.after == "comma" else ""
    if topic.sex_in_passing and clause.after == "semicolon":
        topic.sex = ""
    topic.sex_in_passing = clause.after == "comma" and (bool(sexes) or topic.sex_in_passing)
    topic.side, topic.sex = next(iter(sides), topic.side), next(iter(sexes), topic.sex)
    topic.on_mark &= clause.after == "comma"
    # "Margins black, with white dots" puts the dots in the margins.
    topic.place *= clause.after == "comma" and bool(phrases) and phrases[0].opener == "with"


def _sizes(topic: _Topic, tokens: Sequence[Token]) -> Iterator[Statement]:
    part = ""
    for index, token in enumerate(tokens):
        if token.role == "extent" and token_at(tokens, index - 1).role != "measure":
            topic.extent = token.name
        elif token.role in {"part", "mark"}:
            part = token.name
        elif token.role == "measure":
            after = [later.name for later in tokens[index + 1 : index + 4] if later.role == "extent"]
            extent = after[0] if after and not token_at(tokens, index + 1).chinese else ""
            extent = extent if not topic.extent or token_at(tokens, index + 1).role == "extent" else ""
            extent = topic.extent = extent or topic.extent
            if part in WINGS and extent != "wingspan":
                extent = "forewing length" if extent else "wingspan"
            elif part not in {"", "body"} and extent != "wingspan":
                continue
            yield Statement(topic.stage, (token.start, token.end), extent=extent, millimetres=token.millimetres)


def _looks(topic: _Topic, phrases: Sequence[Phrase], anatomical: bool) -> Iterator[Statement]:
    parts, place, on_mark, host = topic.parts, topic.place, topic.on_mark, ""
    coloured = any(phrase.names("colour") for phrase in phrases)
    for index, phrase in enumerate(phrases):
        own_parts, own_place = _parts(phrase), next(reversed(phrase.names("place")), "")
        mark = _mark(phrase)
        if phrase.joined and phrase.opener == "with" and not phrase.participle:
            parts, place, on_mark, host = topic.parts, "", False, ""
        if own_parts and phrase.opener in {"", "is"}:
            topic.parts, topic.on_mark, on_mark = own_parts, False, False
        in_passing = phrase.participle and not set(own_parts) <= _BEARERS  # "tailed, with spots" is not of the tails.
        if own_parts and not in_passing and (phrase.opener != "at" or (parts == (WHOLE,) and index == 0)):
            parts, place, on_mark = own_parts, "", on_mark and phrase.joined
        if host and phrase.opener == "with" and (own_place == "middle" or (phrase.participle and host in _HOSTS)):
            mark, own_place = "veins" if host == "veins" else "trim", ""  # "veins lined with black"
        if own_place == "edge" and not mark:
            mark, own_place = ("trim", "") if on_mark and not own_parts and phrase.opener != "at" else ("", "margin")
        later = _whereabouts(phrases, index) if phrase.opener != "at" or mark else []
        later_parts = next(filter(None, map(_parts, later)), ())
        where = own_place or next((name for each in later for name in each.names("place")), "") or place * bool(mark)
        # "Spots on the forewing" are the forewing's, but "wings over the body" are still wings.
        targets = own_parts or (later_parts if set(later_parts) <= _BEARERS else ()) or parts
        is_meant = phrase.modifiers or anatomical or not mark or (phrase.participle and coloured)
        if is_meant and not (phrase.stray and not phrase.nouns and not anatomical):
            for part in targets:
                yield _statement(topic, phrase, part, mark, "margin" if where == "edge" else where)
        if mark:
            on_mark, host = True, host if mark == "trim" else mark
            topic.on_mark |= phrase.opener == ""
        elif (
            own_place and not (phrase.participle and phrase.names("colour")) and (phrase.opener != "at" or not on_mark)
        ):
            place = own_place
    topic.place = place


def _parts(phrase: Phrase) -> tuple[str, ...]:
    """Nouns side by side are all meant (头胸部), unless the last is a small part of the rest ("hindwing tails")."""
    parts = tuple(dict.fromkeys(phrase.names("part")))
    if parts and parts[-1] not in WINGS | TRUNK:
        return parts[-1:]
    return parts or ((WHOLE,) if phrase.names("kind") or phrase.names("stage") else ())


def _mark(phrase: Phrase) -> str:
    """The most telling of nouns side by side: 眼斑纹 is an eyespot."""
    marks = phrase.names("mark")
    return next((mark for mark in reversed(marks) if mark != "marking"), marks[0] if marks else "")


def _whereabouts(phrases: Sequence[Phrase], index: int) -> list[Phrase]:
    """The phrases after this one that say where it is: "near the tip of each forewing"."""
    found: list[Phrase] = []
    for phrase in phrases[index + 1 : index + 4]:
        if phrase.opener != "at" or phrase.joined:
            break
        found.append(phrase)
    return found


def _statement(topic: _Topic, phrase: Phrase, part: str, mark: str, place: str) -> Statement:
    words = [*phrase.modifiers, *phrase.nouns, *filter(None, [phrase.hedge])]
    start = min(token.start for token in words)
    singular = any(noun.role == "mark" and not noun.plural and not noun.chinese for noun in phrase.nouns)
    amounts = phrase.names("amount")
    only_compared = not phrase.names("colour") and bool({"darker", "paler"} & set(phrase.names("shade")))
    unsure = phrase.stray and not phrase.nouns
    return Statement(
        topic.stage,
        (start, min(max(token.end for token in words), start + _LONGEST_EVIDENCE)),
        part,
        mark,
        place,
        next(iter(phrase.names("side")), topic.side),
        next(iter(phrase.names("sex")), topic.sex),
        tuple(mix_of(phrase.modifiers).items()) if mark or place or not only_compared else (),
        () if unsure else tuple(dict.fromkeys(phrase.names("quality"))),
        "many" if "many" in amounts else amounts[-1] if amounts else "one" if singular else "",
        phrase.certainty * min((_DEGREES[name] for name in phrase.names("degree")), default=1.0) * (1 - unsure / 2),
    )
