"""The JSON Schema that a model is shown of a tool's arguments."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema


class Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and every token of a schema is paid for at each step."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema_of(arguments: type[BaseModel]) -> dict[str, Any]:
    schema = arguments.model_json_schema(schema_generator=Untitled)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}
