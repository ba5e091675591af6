"""Runs a `CallSession` on a virtual clock, with a fake transport and a scripted bot."""

import asyncio
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import wraps

import numpy as np

from rasa_audio_intent.calls.backend import AudioParse
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.events import AudioFrame, DtmfDigit, PushToTalk
from rasa_audio_intent.calls.observer import CallObserver
from rasa_audio_intent.calls.session import CallSession
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import CallInfo
from rasa_audio_intent.e2e.virtual_time import VirtualTimeLoop
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext

SENTENCE_SECONDS = 1


@dataclass
class BotStep:
    """The bot's reaction to one message of the caller."""

    texts: tuple = ()  # one response each
    custom: dict = field(default_factory=dict)  # of the last response
    context: DialogueContext = EMPTY_CONTEXT
    delay_seconds: float = 0
    error: Exception | None = None


def build_parse(text, intent):
    audio = {"rejection": None, "nearest": [], "answer": None}
    return {"text": text, "intent": {"name": intent, "confidence": 1.0}, "entities": [], "audio": audio}


class ScriptedCall(CallObserver):
    """The transport, the backend and the observer of `session`. The first step answers `call_started`."""

    def __init__(self, *steps, formats=(), bot_repairs=(), **settings):
        self._steps, self._formats, self._bot_repairs = list(steps), formats, bot_repairs
        self._input_events = asyncio.Queue()
        self._context = EMPTY_CONTEXT
        self._spoken_parses = {}  # by the sample count of the clip
        self._sentences = []  # a sentence's index is the value of its samples
        self.messages, self.events, self.turns = [], [], []
        self.playback_log = []  # (start time, sentence or "clear")
        self.session = CallSession(CallSettings(**settings), self, self, CallInfo("caller", "test"), [self])
        self.task = asyncio.create_task(self.session.run())

    @property
    def texts(self):
        return [message["text"] for message in self.messages if message["text"] is not None]

    @property
    def intents(self):
        return [message["intent"]["name"] for message in self.messages]

    @property
    def played(self):
        return [sentence for _, sentence in self.playback_log]

    async def press_keys(self, keys, interval_seconds=0.3):
        for key in keys:
            self._input_events.put_nowait(DtmfDigit(key))
            await asyncio.sleep(interval_seconds)

    async def say_text(self, text, intent="nlu_fallback", duration_seconds=0.5):
        sample_count = 1600 + len(self._spoken_parses)
        self._spoken_parses[sample_count] = build_parse(text, intent)
        self._input_events.put_nowait(PushToTalk(is_pressed=True))
        self._input_events.put_nowait(AudioFrame(np.zeros(sample_count, np.float32), 16000))
        await asyncio.sleep(duration_seconds)
        self._input_events.put_nowait(PushToTalk(is_pressed=False))
        await asyncio.sleep(0.01)

    async def hang_up(self):
        self._input_events.put_nowait(None)
        await self.task

    def record_turn(self, turn):
        self.turns.append(turn)

    async def receive_events(self):
        while event := await self._input_events.get():
            yield event

    def play_audio(self, samples):
        self.playback_log.append((get_time(), self._sentences[int(samples[0])]))

    def clear_audio(self):
        self.playback_log.append((get_time(), "clear"))

    async def wait_for_playback(self):
        """Return at once, like the WebSocket transport."""

    def send_event(self, event_type, **fields):
        self.events.append({"type": event_type, **fields})

    def get_model_id(self):
        return "model"

    def get_language_code(self):
        return "en"

    def get_intent_names(self):
        return ("call_started", "call_ended", "caller_silent", "key_0", "key_star", "key_pressed")

    def get_bot_repairs(self):
        return self._bot_repairs

    def get_keypad_formats(self, context):
        return self._formats if context.requested_slot else ()

    async def get_dialogue_context(self):
        return self._context

    def submit_audio(self, clip, context):
        future = asyncio.get_running_loop().create_future()
        future.set_result(AudioParse(self._spoken_parses[len(clip.samples)], True, 0))
        return future

    async def parse_text(self, text):
        return build_parse(text, text.removeprefix("/"))

    async def parse_keys(self, digits, context, is_complete):
        return build_parse(digits, "inform" if is_complete else "nlu_fallback")

    async def handle_message(self, parse, metadata, on_response, on_action_error):
        step = self._steps.pop(0) if self._steps else BotStep()
        await asyncio.sleep(step.delay_seconds)
        if step.error:
            raise step.error
        self.messages.append(parse)
        self._context = step.context
        for count, text in enumerate(step.texts, 1):
            on_response([{"text": text}, *([{"custom": step.custom}] if count == len(step.texts) else [])])
        return self._context

    async def wait_for_conversation(self):
        """Return at once: there is no lock."""

    def to_sentences(self, reply, typed_texts=()):
        return [reply["text"]]

    def submit_synthesis(self, sentence):
        self._sentences.append(sentence)
        future = Future()
        future.set_result(np.full(SENTENCE_SECONDS * 16000, len(self._sentences) - 1, np.float32))
        return future


def run_in_virtual_time(test):
    @wraps(test)
    def run_test(**fixtures):
        loop = VirtualTimeLoop()
        try:
            loop.run_until_complete(test(**fixtures))
        finally:
            for task in (tasks := asyncio.all_tasks(loop)):
                task.cancel()
            if tasks:
                loop.run_until_complete(asyncio.wait(tasks))
            loop.close()

    return run_test
