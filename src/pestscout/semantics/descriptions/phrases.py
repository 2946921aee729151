"""A clause as phrases. In both languages, modifiers come before their noun and a predicate comes after."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from pestscout.semantics.descriptions.tokens import MODIFIERS, NOUNS, Token, token_at

_HEDGES = {"sometimes": 0.45, "rarely": 0.15, "often": 0.8, "no": 0.0}
_PAINT = frozenset({"colour", "shade"})
_GROWTHS = frozenset({"hair", "horn", "tail", "wax"})
_MOST_WORDS = 16
"""Of modifiers, and of nouns, in one phrase. No sentence needs more, and it keeps the time of reading linear."""


@dataclass
class Phrase:
    opener: str = ""
    """`with`, `at`, `is`, or nothing."""
    joined: bool = False
    """Whether "and" or "or" came before."""
    certainty: float = 1.0
    modifiers: list[Token] = field(default_factory=list)
    nouns: list[Token] = field(default_factory=list)
    stray: bool = False
    """Whether its last word is unknown, and may be the noun that the modifiers belong to."""
    participle: bool = False
    hedge: Token | None = None

    def names(self, role: str) -> list[str]:
        return [token.name for token in (*self.modifiers, *self.nouns) if token.role == role]

    def describe(self, modifiers: Sequence[Token]) -> None:
        self.modifiers = [*self.modifiers, *modifiers][-_MOST_WORDS:]

    @property
    def is_empty(self) -> bool:
        return not self.modifiers and not self.nouns


def phrases_of(tokens: Sequence[Token]) -> list[Phrase]:
    chunker = _Chunker()
    index = 0
    while index < len(tokens):
        if tokens[index].role == "participle":
            index = chunker.add_participle(tokens, index)
        else:
            chunker.add(token_at(tokens, index - 1), tokens[index], token_at(tokens, index + 1))
            index += 1
    return chunker.finish()


def with_predicates(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Gives each phrase without a noun to the nouns that it is said of."""
    merged: list[Phrase] = []
    subjects: list[Phrase] = []
    for phrase in phrases:
        last = merged[-1] if merged else Phrase()
        if phrase.nouns:
            if phrase.opener in {"", "is"} or (not subjects and phrase.opener == "at" and last.nouns):
                together = phrase.joined and not last.modifiers and len(subjects) < 4
                subjects = [*subjects, phrase] if together else [phrase]
            merged.append(phrase)
            continue
        if phrase.opener == "at" and phrase.stray:  # "on red osier"
            continue
        if phrase.opener == "with" and (phrase.names("colour") or phrase.stray):  # "black with red"
            name = "sheen" if "glossy" in phrase.names("quality") else "marking" if phrase.stray else "wash"
            merged.append(replace(phrase, nouns=[phrase.modifiers[-1]._replace(role="mark", name=name)]))
            continue
        adjoins = last.opener == "with" and not phrase.joined and not last.participle
        adjoins |= phrase.opener == "at" and bool(last.names("mark")) and not last.names("colour")  # "band of yellow"
        adjoins &= phrase.opener != "at" or not last.names("colour")
        direction = last.nouns and set(phrase.names("quality")) & {"crosswise", "lengthwise"}
        owners = [last] if adjoins or direction else subjects
        for owner in owners:
            if (owner.names("mark") or not owner.modifiers) and phrase.certainty and not phrase.stray:
                owner.describe(phrase.modifiers)
                owner.certainty = min(owner.certainty, phrase.certainty)
            else:
                merged.append(replace(phrase, opener=owner.opener, nouns=owner.nouns))
        merged += [phrase] * (not owners)
    return merged


class _Chunker:
    def __init__(self) -> None:
        self.done: list[Phrase] = []
        self.open = Phrase()
        self.waiting: list[Phrase] = []
        """Participles such as "white-ringed", which go after the phrase that they stand in."""

    def finish(self) -> list[Phrase]:
        if self.open.is_empty and self.open.hedge and not self.open.certainty and self.done:  # "tails lacking"
            self.open.modifiers.append(self.open.hedge._replace(role="degree", name="absent"))
            self.open.certainty = 1.0
        self.close()
        first = self.done[0] if self.done else Phrase()
        for before, phrase in pairwise(self.done):
            if first.certainty and first.opener != "with" and first.nouns:  # "Some females are black"
                phrase.certainty *= first.certainty
            if phrase.joined and phrase.opener == "at" and phrase.names("colour"):
                phrase.opener = "with"  # "stripes on the forewing and black borders"
            if (
                phrase.joined
                and not phrase.modifiers
                and before.nouns
                and (phrase.names("mark") or phrase.names("place"))
            ):
                phrase.modifiers = [token for token in before.modifiers if token.role in _PAINT | {"join"}]
        return self.done

    def close(self, opener: str = "", *, joined: bool = False) -> None:
        if self.open.is_empty:  # A hedge waits for its phrase: "sometimes with a spot".
            self.open.opener, self.open.stray = opener or self.open.opener, False
        else:
            self.done.append(self.open)
            self.open = Phrase(opener, joined)
        self.done += self.waiting
        self.waiting = []

    def add(self, before: Token, token: Token, after: Token) -> None:
        phrase = self.open
        if token.role in NOUNS:
            self._add_noun(token)
        elif token.role in MODIFIERS:
            if phrase.nouns and not self._is_attribute(after):
                self.close()
            self.open.describe([token])
            self.open.stray = False
        elif token.role == "join":
            self._add_join(token, after)
        elif token.role in {"no", "hedge"}:
            if token.role == "hedge" and before.role == "join" and not phrase.is_empty:
                return  # "white or sometimes yellow spots"
            self.close()
            self.open.certainty *= _HEDGES[token.name]
            self.open.hedge = token
        elif token.role in {"with", "at", "is", "colon"}:
            self.close("is" if token.role == "colon" else token.role)
        elif token.role in {"word", "name"}:
            phrase.stray = bool(phrase.modifiers) and not phrase.nouns
        elif token.role == "article" and before.role == "word" and phrase.nouns:
            self.close("at")  # An unknown verb: "white dots pepper the borders".
        elif token.role != "comparative":
            self.close()

    def _is_attribute(self, after: Token) -> bool:
        """Whether the nouns so far only place what follows, as in "submarginal white spots"."""
        only_places = all(noun.role == "place" and not noun.chinese for noun in self.open.nouns)
        return only_places and self.open.opener != "at" and after.role == "mark" and not self.open.names("colour")

    def _add_noun(self, token: Token) -> None:
        phrase = self.open
        before = self.done[-1] if self.done else Phrase()
        follows_subject = not phrase.opener and not phrase.joined and before.names("part") and not before.modifiers
        if follows_subject and not phrase.nouns and token.role == "part" and token.name not in _GROWTHS:
            self.close()  # "FW black HW orange": the colour is the predicate of what came before.
        self.open.nouns = [*self.open.nouns, token][-_MOST_WORDS:]
        self.open.stray = False

    def _add_join(self, token: Token, after: Token) -> None:
        phrase = self.open
        if phrase.modifiers and not phrase.nouns and after.role in MODIFIERS | {"hedge", "no", "participle"}:
            phrase.describe([token])
            return
        self.close(phrase.opener if phrase.nouns else "", joined=True)
        if not phrase.certainty and phrase.nouns and (token.name == "or" or after.role in NOUNS):
            self.open.certainty, self.open.hedge = 0.0, phrase.hedge  # "without spots or bands"

    def add_participle(self, tokens: Sequence[Token], index: int) -> int:
        """Returns the index of the first token that it did not use."""
        role, name = tokens[index].name.split(" ", 1)
        noun = tokens[index]._replace(role=role, name=name, plural=True)
        made = Phrase("with", certainty=self.open.certainty, nouns=[noun], participle=True, hedge=self.open.hedge)
        own = self.open.modifiers if not self.open.nouns else []
        bound = token_at(tokens, index - 1).hyphenated
        start = index + 1 + (token_at(tokens, index + 1).role in {"with", "at"})
        end = start
        while end - start < _MOST_WORDS and token_at(tokens, end).role in _PAINT | {"join"}:
            end += 1
        while end > start and tokens[end - 1].role == "join":
            end -= 1
        # "mottled brown" names the ground colour, but "spotted black" names the spots'.
        takes_next = role != "part" and end > start and not bound and (start > index + 1 or name != "mottling")
        takes_next &= token_at(tokens, end).role not in {"mark", "part", "participle"}
        loose = start == index + 1 and not takes_next and name != "mottling" and role != "part"
        if own and token_at(tokens, index - 1) == own[-1] and (bound or (loose and own[-1].role in _PAINT)):
            made.modifiers.append(own.pop())
        while own and (own[-1].hyphenated or own[-1].role == "degree" or own[-1].name in {"broadly", "narrowly"}):
            made.modifiers.insert(0, own.pop())
        if name == "wings" and not made.modifiers:  # "winged forms" says nothing of the wings.
            return index + 1
        if takes_next or start > index + 1:
            made.modifiers += tokens[start:end] if takes_next else []
            self.close()
            self.done.append(made)
            self.open = Phrase()
            return end if takes_next else index + 1
        if self.open.is_empty:
            self.open.certainty, self.open.hedge = 1.0, None
        self.waiting.append(made)
        return index + 1
