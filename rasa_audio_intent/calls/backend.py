"""The interface between a call session and the dialogue engine."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.calls.repair import RepairRequest
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.values.base import ValueFormat

Parse = dict[str, Any]  # in Rasa's format: `text`, `intent`, `intent_ranking` and `entities`
Reply = dict[str, Any]  # in the format of Rasa's REST channel


@dataclass(frozen=True)
class AudioParse:
    parse: Parse
    has_speech: bool
    latency_ms: float  # inference time, excluding the wait for a thread


class DialogueBackend(Protocol):
    """One instance per call. Every method uses the current model, which may be replaced during the call."""

    def get_model_id(self) -> str:
        """Return an identifier that changes whenever a model is loaded."""

    def get_intent_names(self) -> Collection[str]:
        """Return the intents of the model's domain."""

    async def get_dialogue_context(self) -> DialogueContext:
        """Return what the bot has last asked in this conversation."""

    def submit_audio(self, clip: AudioClip, context: DialogueContext) -> asyncio.Future[AudioParse]:
        """Queue `clip` as an `EARLY` job of the inference pool, without changing the conversation."""

    async def parse_text(self, text: str) -> Parse:
        """Parse `text` without changing the conversation."""

    def get_keypad_formats(self, context: DialogueContext) -> Sequence[ValueFormat]:
        """Return the formats of the requested slot whose values consist of digits."""

    async def parse_keys(self, digits: str, context: DialogueContext, is_complete: bool) -> Parse:
        """Parse a keypad entry as the answer in `context`. An entry that is not complete fills no slot."""

    def get_bot_repairs(self) -> Collection[RepairRequest]:
        """Return the repair requests for which the bot has an intent of its own."""

    async def handle_message(
        self,
        parse: Parse,
        metadata: dict[str, Any],
        on_response: Callable[[list[Reply]], None],
        on_action_error: Callable[[], None],
    ) -> DialogueContext:
        """Add `parse` to the conversation, with `metadata` in addition to that of the call. Return the next context.

        Call `on_response` with the replies of each response as soon as it is generated, and `on_action_error` when an
        action fails. The dialogue continues after a failed action.
        """

    async def wait_for_conversation(self) -> None:
        """Wait until a turn that was started outside the call, such as a reminder, has been stored."""

    def get_language_code(self) -> str:
        """Return the language of the model."""

    def to_sentences(self, reply: Reply, typed_texts: Collection[str] = ()) -> list[str]:
        """Return the spoken form of `reply`. `typed_texts` are the caller's, and are never read as markup."""

    def submit_synthesis(self, sentence: str) -> concurrent.futures.Future[np.ndarray]:
        """Start synthesizing an element of `to_sentences` as 16 kHz samples."""
