"""Validates the JSON messages that WebSocket clients send."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rasa_audio_intent.calls.transport import ProtocolError

Model = TypeVar("Model", bound="MessageModel")

_REQUIREMENTS_BY_ERROR_TYPE = {
    "type_error.str": "must be of type str",
    "type_error.integer": "must be of type int",
    "value_error.strictbool": "must be of type bool",
    "value_error.missing": "is required",
}


class MessageModel(BaseModel):
    """A JSON object. Unknown keys are ignored, and null is equivalent to an absent key.

    The message of a validator's `ValueError` is appended to the field name, so it starts with "must".
    """

    @classmethod
    def parse_message(cls: type[Model], message: object) -> Model:
        """Validate `message`. Raise a `ProtocolError` that names the first invalid field."""
        if not isinstance(message, dict):
            raise ProtocolError("The message must be a JSON object.")
        try:
            return cls.validate(message)
        except ValidationError as error:
            first_error = error.errors()[0]
            field_path = ".".join(map(str, first_error["loc"]))
            requirement = _REQUIREMENTS_BY_ERROR_TYPE.get(first_error["type"], first_error["msg"])
            raise ProtocolError(f"`{field_path}` {requirement}.") from None

    @classmethod
    def validate(cls: type[Model], value: Any) -> Model:
        # pydantic calls this for nested models too. Its own version would coerce a list of pairs to an object.
        if not isinstance(value, dict):
            raise ValueError("must be a JSON object")
        keys = (field.alias for field in cls.__fields__.values())
        return cls(**{key: value[key] for key in keys if value.get(key) is not None})
