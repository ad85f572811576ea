"""The base of every group of parameters, and the types that several share."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from meterbook.model.errors import suggest


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Amount = Annotated[Decimal, Field(ge=0, lt=10**15)]
Texts = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=str | int | list[str | int])]


class Group(BaseModel):
    """Parameters that belong together. An unknown name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_names_only(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if unknown := [str(name) for name in given if name not in known]:
            raise ValueError(" ".join(f"{name} is not a parameter. {suggest(name, known)}" for name in unknown))
        return {name: value for name, value in given.items() if value is not None}
