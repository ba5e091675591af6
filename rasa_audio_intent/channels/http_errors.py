"""Maps errors to HTTP responses."""

from http import HTTPStatus

from sanic import HTTPResponse, response

from rasa_audio_intent.calls.manager import CallLimitError, DrainingError
from rasa_audio_intent.errors import AudioError, AudioIntentError, AudioLimitError


class HttpError(AudioIntentError):
    """Rejects a request with `status` and `message`."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def build_error_response(error: AudioIntentError) -> HTTPResponse:
    if isinstance(error, HttpError):
        status = error.status
    elif isinstance(error, CallLimitError):
        status = HTTPStatus.TOO_MANY_REQUESTS
    elif isinstance(error, DrainingError):
        status = HTTPStatus.SERVICE_UNAVAILABLE
    elif isinstance(error, AudioError):
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if isinstance(error, AudioLimitError) else HTTPStatus.BAD_REQUEST
    else:
        # No usable model is loaded. Rasa's own API returns this status too.
        status = HTTPStatus.CONFLICT
    return response.json({"error": str(error)}, status=status.value)
