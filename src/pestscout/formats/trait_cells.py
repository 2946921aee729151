"""What people write in a trait's cell."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from pestscout.guide import trait_group

CROSSES = frozenset("×✗✘✕✖❌☒")
_WORDS: dict[str, float | None] = {
    **dict.fromkeys(["yes", "y", "x", "true", "present", "+", "是", "有", *"✓✔√☑✅●"], 1.0),
    **dict.fromkeys(["no", "n", "false", "absent", "否", "无", "没有", "☐", *CROSSES], 0.0),
    **dict.fromkeys(["", "-", "--", "–", "—", "/", "?", "na", "n/a", "#n/a", "nan", "null", "未知", "不详"], None),
}
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?(%?)")


@lru_cache(maxsize=4096)
def trait_strength(cell: str) -> float | None:
    """0 to 1, or None for a blank. Raises ValueError with a message for the user."""
    text = unicodedata.normalize("NFKC", cell).casefold().strip().removeprefix("'")
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(re.sub("[,。]", ".", text))
    if not number:
        raise ValueError(f"cannot read {cell[:40]!r}; write 0 to 1, a percentage, yes or no")
    # Rounded, so that 7% and 0.07 are the same number.
    strength = round(float(number[1]) / (100 if number[2] else 1), 12)
    if not 0 <= strength <= 1:
        hint = f"; did you mean '{cell}%'?" if 1 < strength <= 100 and not number[2] else ""
        raise ValueError(f"{cell[:40]} is not between 0 and 1{hint}")
    return strength


def stated_traits(strengths: Mapping[str, float | None]) -> dict[str, float]:
    """A blank beside filled cells is absent; a wholly blank group is left out."""
    stated_groups = {trait_group(trait) for trait, strength in strengths.items() if strength is not None}
    return {trait: strength or 0.0 for trait, strength in strengths.items() if trait_group(trait) in stated_groups}
