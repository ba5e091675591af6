"""Reads and decodes an uploaded recording, with a size limit and a timeout."""

import asyncio
from http import HTTPStatus

from async_timeout import timeout
from sanic.headers import parse_content_header
from sanic.request import Request, parse_multipart_form

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.channels.http_errors import HttpError
from rasa_audio_intent.errors import AudioError, AudioLimitError

UPLOAD_TIMEOUT_SECONDS = 45


async def read_body(request: Request, max_megabytes: float) -> bytes:
    """Read the body of a streaming route. Reject it unread if its declared length exceeds `max_megabytes`."""
    max_bytes = max_megabytes * 1e6
    size_error = AudioLimitError(f"The upload is larger than {max_megabytes:g} MB. Send one utterance at a time.")
    if request.stream.request_bytes > max_bytes:
        raise size_error
    body = bytearray()
    try:
        async with timeout(UPLOAD_TIMEOUT_SECONDS):
            async for chunk in request.stream:
                body += chunk
                if len(body) > max_bytes:
                    raise size_error
    except asyncio.TimeoutError:
        raise HttpError(HTTPStatus.REQUEST_TIMEOUT, f"The upload took more than {UPLOAD_TIMEOUT_SECONDS} s.") from None
    return bytes(body)


def decode_upload(body: bytes, content_type: str) -> AudioClip:
    """Decode a raw body, or the only file of a multipart form."""
    media_type, parameters = parse_content_header(content_type)
    if media_type != "multipart/form-data":
        return AudioClip.from_bytes(body)
    try:
        _, fields = parse_multipart_form(body, str(parameters["boundary"]).encode())
    except (LookupError, ValueError) as error:
        raise AudioError("The multipart form is damaged, or its audio part has no `filename`.") from error
    files = [file for field_files in fields.values() for file in field_files]
    if len(files) != 1:
        raise AudioError(f"The form must hold one audio file; it holds {len(files)}.")
    return AudioClip.from_bytes(files[0].body)
