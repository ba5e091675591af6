"""Lets `rasa shell` and `rasa shell nlu` accept `@recording.wav` at the prompt.

Rasa has no hook for this, so one function is wrapped in each. Both functions receive terminal input only:
the REST server that `rasa shell` starts never interprets a message as a path.
"""

import mimetypes
import os
import shlex
import traceback
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

from rasa.core.agent import Agent
from rasa.core.channels import console
from rasa.shared.utils.cli import print_error, print_info
from sanic import Sanic

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.components.agent import Parse, handle_audio, has_speech, parse_audio
from rasa_audio_intent.errors import AudioIntentError


def enable_shell_recordings() -> None:
    """Wrap the input function if `rasa shell` or `rasa shell nlu` is on the call stack. Otherwise do nothing."""
    calling_modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    if "rasa.nlu.run" in calling_modules:
        _wrap_nlu_shell()
    elif "rasa.cli.shell" in calling_modules:
        _wrap_chat_shell()


def get_recording_path(line: str) -> str | None:
    """Return the file path in `line`, or None if `line` is a text message.

    A terminal inserts the path of a dropped file quoted, escaped or as a URL, without the `@` prefix.
    """
    has_prefix = line.startswith("@")
    path = line.removeprefix("@").strip()
    if not os.path.isfile(path):
        with suppress(ValueError):
            [path] = shlex.split(path)
    if path.startswith("file://"):
        with suppress(ValueError):
            path = unquote(urlsplit(path).path)
    path = os.path.expanduser(path)
    media_type = mimetypes.guess_type(os.path.basename(path))[0] or ""
    has_audio_extension = media_type.startswith(("audio/", "video/"))
    if has_prefix:
        return path if has_audio_extension or os.path.isfile(path) else None
    return path if os.path.isabs(path) and os.path.isfile(path) else None


def format_parse_summary(parse: Parse) -> str:
    """Format the transcript, intent and confidence of `parse` as one line."""
    if not has_speech(parse):
        return "Heard no speech."
    return f'Heard "{parse["text"]}" ({parse["intent"]["name"]}, {parse["intent"]["confidence"]:.2f})'


@cache
def _wrap_nlu_shell() -> None:
    parse_text = Agent.parse_message

    async def parse_message(agent: Agent, line: str) -> Parse:
        if (path := get_recording_path(line)) is None:
            return await parse_text(agent, line)
        try:
            return await parse_audio(agent, AudioClip.from_file(path))
        except AudioIntentError as error:
            return {"error": str(error)}

    Agent.parse_message = parse_message


@cache
def _wrap_chat_shell() -> None:
    send_text = console._send_message_receive_stream

    async def send_message(
        url: str, token: str, sender_id: str, line: str, **timeout: Any
    ) -> AsyncIterator[dict[str, Any]]:
        if (path := get_recording_path(line)) is None:
            async for reply in send_text(url, token, sender_id, line, **timeout):
                yield reply
            return
        try:
            agent = Sanic.get_app().ctx.agent
            turn = await handle_audio(agent, AudioClip.from_file(path), sender_id, input_channel="cmdline")
        except AudioIntentError as error:
            print_error(error)
            return
        print_info(format_parse_summary(turn.parse))
        for reply in turn.replies:
            yield reply

    console._send_message_receive_stream = send_message
