"""The building blocks of the configuration: a strict table, and checked values."""

import functools
import operator
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from risenv.errors import suggest


class Section(BaseModel):
    """A frozen table that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid", defer_build=True)
    kinds: ClassVar[dict[str, type["Section"]]] = {}
    """Every table that a `kind` key can choose, by that key's value."""
    alternatives: ClassVar[dict[str, tuple[str, ...]]] = {}
    """Keys that, when a layer gives them, take the place of these inherited ones."""
    unshared: ClassVar[tuple[str, ...]] = ()
    """Keys that it does not inherit from a table of another kind, where they mean something else."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                kind = f" for kind {table['kind']!r}" if table.get("kind") in list(cls.kinds) else ""
                raise ValueError(f"unknown key {key!r}{kind}. {suggest(key, cls.model_fields)}")
        return table

    def idle_keys(self) -> dict[str, str]:
        """The keys that have no effect here, each with the key that makes it so, relative to this table."""
        return {}


def one_of(*tables: type[Section]) -> Any:
    """The type of a table whose `kind` key chooses among `tables`, the first by default."""
    by_kind = {table.model_fields["kind"].default: table for table in tables}
    Section.kinds.update(by_kind)

    def with_known_kind(table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        kind = table.get("kind", next(iter(by_kind)))
        if kind not in list(by_kind):
            raise ValueError(f"unknown kind {kind!r}. {suggest(kind, by_kind)}")
        return {**table, "kind": kind}

    union = functools.reduce(operator.or_, tables)
    return Annotated[union, Field(discriminator="kind"), BeforeValidator(with_known_kind)]


def _not_zero(vector: tuple[float, ...]) -> tuple[float, ...]:
    if max(map(abs, vector)) < 1e-9:
        raise ValueError("a direction cannot be zero.")
    return vector


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"expected [lowest, highest], got {list(pair)}.")
    return pair


OrOff = BeforeValidator(lambda value: None if value is False else value)
"""TOML has no null, so `false` switches an optional value off."""

Flag = Annotated[bool, Field(strict=True)]
Real = Annotated[float, Field(strict=True)]
Whole = Annotated[int, Field(strict=True)]
Share = Annotated[Real, Field(ge=0, le=1)]
Decibels = Annotated[Real, Field(ge=-200, le=200)]
Metres = Annotated[Real, Field(ge=-1e7, le=1e7)]
Wavelengths = Annotated[Real, Field(ge=1e-3, le=1e4)]
ArraySize = Annotated[Whole, Field(ge=1, le=1024)]
Point = tuple[Metres, Metres, Metres]
Direction = Annotated[Point, AfterValidator(_not_zero)]
_Speed = Annotated[Real, Field(ge=0, le=1e4)]
SpeedRange = Annotated[tuple[_Speed, _Speed], AfterValidator(_ascending)]
