"""The settings of a method or a detector, and changing them from what a user typed."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar, Self

from annotated_types import Ge, Gt, Le

from pestscout.errors import PestscoutError, look_up

Count = Annotated[int, Gt(0)]
Whole = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
Weight = Annotated[float, Ge(0)]
Share = Annotated[float, Ge(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A subclass's fields are what `--set` accepts, and their types are checked."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"allow_inf_nan": False}

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Values may be text, as they come from the command line."""
        if not changes:
            return self
        from pydantic import TypeAdapter, ValidationError

        values = asdict(self)
        for name in changes:
            look_up("setting", name, values)
        try:
            return TypeAdapter(type(self)).validate_python({**values, **changes})
        except ValidationError as error:
            fault = error.errors()[0]
            raise PestscoutError(f"the setting {fault['loc'][0]}={fault['input']} is wrong: {fault['msg']}") from error
