"""The base of the records that benchlab stores, or exchanges with its agent."""

from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Kind = TypeVar("Kind")
Absent = Annotated[Kind | None, Field(exclude_if=lambda value: value is None)]
"""A field that is left out of the JSON when it has no value."""
Number = int | float
Figures = dict[str, Number]
"""Numbers by name, where the names are the kernel's, a driver's or a CPU's."""


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True
    )

    def having(self, **fields: object) -> Self:
        return self.model_copy(update=fields)
