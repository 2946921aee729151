"""Telling another spelling of a name from a typing slip, and both from another name."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from pestscout.guide import name_key

_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\xad\u200b\u200c\u200e\u200f\u202a\u202c\u2060\ufeff\ufe0f"))
_LOOKALIKES = str.maketrans("‘’‐‑–—", "''----")


def tidy(text: str) -> str:
    """Without invisible characters and stray spaces."""
    return unicodedata.normalize("NFC", " ".join(text.translate(_INVISIBLE).split()))


def tight_key(name: str) -> str:
    """`name_key` without spaces, so that `LunaMoth` is `luna moth`. A space between digits counts."""
    return re.sub(r"(?<!\d) | (?!\d)", "", name_key(tidy(name).translate(_LOOKALIKES)))


def is_slip(typed: str, meant: str) -> bool:
    """Whether two different keys are one name, mistyped.

    A ratio over the whole name fails: `brown citrus aphid` is nearer to `black citrus aphid` than `rde` to `red`.
    """
    first, second = typed.split(), meant.split()
    if len(first) != len(second):
        return abs(len(first) - len(second)) == 1 and _is_word_slip("".join(first), "".join(second), loose=False)
    differing = [(one, other) for one, other in zip(first, second, strict=True) if one != other]
    return bool(differing) and all(_is_word_slip(*pair) for pair in differing)


def _is_word_slip(first: str, second: str, *, loose: bool = True) -> bool:
    longest = max(len(first), len(second))
    if abs(len(first) - len(second)) > 1:
        return False
    start = _shared_start(first, second)
    end = _shared_start(first[start:][::-1], second[start:][::-1])
    one, other = first[start : len(first) - end], second[start : len(second) - end]
    changed = one + other
    # One digit or one Chinese character makes another name: `species 2`, 二化螟 and 三化螟.
    if not changed or re.search(r"[\d\u2e80-\U0003ffff]", changed):
        return False
    if len(one) == 2 and one == other[::-1]:
        return longest >= 3
    if max(len(one), len(other)) == 1:
        return longest >= 4
    return loose and longest >= 9 and difflib.SequenceMatcher(None, first, second).ratio() >= 0.85


def _shared_start(first: str, second: str) -> int:
    shortest = min(len(first), len(second))
    return next((index for index in range(shortest) if first[index] != second[index]), shortest)


def nearest(typed: str, choices: Iterable[str], cutoff: float) -> str | None:
    by_key = {name_key(choice): choice for choice in choices}
    return next((by_key[key] for key in difflib.get_close_matches(name_key(typed), by_key, n=1, cutoff=cutoff)), None)


def suggestion(typed: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message, `; did you mean 'x'?`, or nothing where no choice is near."""
    meant = nearest(typed, choices, cutoff)
    return f"; did you mean '{meant}'?" if meant else ""
