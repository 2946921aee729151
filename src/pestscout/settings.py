"""The settings of a method or a detector, and changing them from what a user typed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self, TypeVar

from annotated_types import Ge, Gt, Le

from pestscout.errors import PestscoutError, look_up

_MOST = 10**9  # Far above any use, and low enough that nothing overflows.
Count = Annotated[int, Gt(0), Le(_MOST)]
Whole = Annotated[int, Ge(0), Le(_MOST)]
Positive = Annotated[float, Gt(0), Le(_MOST)]
Weight = Annotated[float, Ge(0), Le(_MOST)]
Size = Annotated[int, Gt(0), Le(2**16)]
"""Of a layer or a batch."""
Share = Annotated[float, Ge(0), Le(1)]
Chosen = TypeVar("Chosen", bound="Settings")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A subclass's fields are what `--set` accepts, and their types are checked."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"allow_inf_nan": False}

    def flat(self) -> dict[str, Any]:
        """By the names that `--set` takes: a part's settings are `part.name`."""
        values: dict[str, Any] = {}
        for name, value in vars(self).items():
            is_part = isinstance(value, Settings)
            values |= {f"{name}.{key}": each for key, each in value.flat().items()} if is_part else {name: value}
        return values

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Values may be text, as they come from the command line."""
        if not changes:
            return self
        from pydantic import TypeAdapter, ValidationError

        for name in changes:
            look_up("setting", name, self.flat())
        parts = {
            name: part.changed(under(name, changes)) for name, part in vars(self).items() if isinstance(part, Settings)
        }
        own = {name: value for name, value in changes.items() if "." not in name}
        try:
            return TypeAdapter(type(self)).validate_python(vars(replace(self, **parts)) | own)
        except ValidationError as error:
            fault = error.errors()[0]
            raise PestscoutError(f"the setting {fault['loc'][0]}={fault['input']} is wrong: {fault['msg']}") from error


def under(part: str, changes: Mapping[str, object]) -> dict[str, object]:
    """The changes that are named `part.name`, by `name`."""
    return {name.partition(".")[2]: value for name, value in changes.items() if name.startswith(f"{part}.")}


def from_preset(presets: Mapping[str, Chosen], preset: str, changes: Mapping[str, object] | None) -> Chosen:
    """Our own method and detector have no paper, and answer to that preset with their defaults."""
    return presets.get(preset, presets["default"]).changed(changes or {})
