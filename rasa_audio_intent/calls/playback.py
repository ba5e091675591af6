"""Synthesizes and plays the bot's replies in order, one sentence at a time."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.calls.clock import get_time
from rasa_audio_intent.calls.echo import EchoDetector
from rasa_audio_intent.calls.transport import Transport
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.text.replies.ssml import to_plain_text

logger = logging.getLogger(__name__)

MAX_QUEUED_SENTENCES = 200
# Multiples of the holding delay: the silence between two holding phrases, and the longest and the shortest wait for a
# synthesis. The caller has already waited for the parse and the policies, or since the last holding phrase.
HOLDING_REPEAT_FACTOR, _MAX_SYNTHESIS_WAIT_FACTOR, _MIN_SYNTHESIS_WAIT_FACTOR = 1.4, 0.6, 0.2
_ECHO_TAIL_SECONDS = 0.4
# People begin an answer during the last syllable of a question, and synthesized sentences end with silence.
_END_OVERLAP_SECONDS = 0.3
# Playback resumes in this range before the pause, because the caller's speech masked the last words.
_MIN_REWIND_SAMPLES, _MAX_REWIND_SAMPLES = 4_800, 12_800
_REWIND_FRAME_SAMPLES = 320


@dataclass(frozen=True)
class PlaybackPosition:
    """How much of the bot's queued speech the caller has heard."""

    text: str  # of the response that is being played, or is next
    played_text: str  # its start, estimated to the word from the played fraction of the current sentence
    played_seconds: float
    is_question_played: bool  # whether a question has been played, and no other is queued
    is_reply_played: bool  # whether nothing is queued but the last `_END_OVERLAP_SECONDS`

    def to_metadata(self) -> dict[str, Any]:
        if self.is_reply_played:
            return {}
        seconds = round(self.played_seconds, 2)
        return {"interrupted_reply": {"text": self.text, "played_text": self.played_text, "played_seconds": seconds}}


@dataclass
class _Response:
    index: int  # the number of responses before it in the call
    text: str
    is_interruptible: bool
    played_sentences: list[str] = field(default_factory=list)
    played_sample_count: int = 0  # of `played_sentences`


@dataclass
class _QueuedSentence:
    tts_input: str  # plain text or SSML
    response: _Response
    synthesis: Future[np.ndarray] | None = None
    sample_count: int = 0  # 0 until its playback starts
    played_sample_count: int = 0  # as of the last pause

    @cached_property
    def text(self) -> str:
        return to_plain_text(self.tts_input)

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("\"'”’)!").endswith("?")


class PlaybackQueue:
    """A barge-in only pauses playback. The session cancels it if the input is a turn, and resumes it otherwise."""

    def __init__(
        self, transport: Transport, echo_detector: EchoDetector, submit_synthesis: Callable[[str], Future[np.ndarray]]
    ) -> None:
        self._transport = transport
        self._echo_detector = echo_detector
        self._submit_synthesis = submit_synthesis
        self._sentences: deque[_QueuedSentence] = deque()
        self._task: asyncio.Task[None] | None = None
        self._is_paused = False
        self._is_playing = False
        self._is_question_played = False  # since the queue was last empty
        self._protected_end_time = -math.inf  # `playback_end_time` of the latest sentence that is not interruptible
        self._holding_phrases: Sequence[Sequence[str]] = ()
        self._holding_delay_seconds = 0.0
        self._is_holding = False  # whether the latest sentence was of a holding phrase
        self.response_count = 0  # of all calls to `enqueue_response`
        self.playback_end_time = -math.inf  # when the latest sentence ended or will end, by `get_time`

    @property
    def is_active(self) -> bool:
        """Whether a sentence is being synthesized or played."""
        return self._task is not None and not self._task.done()

    def set_holding_phrases(self, phrases: Sequence[Sequence[str]], delay_seconds: float) -> None:
        """Play the sentences of `phrases` in rotation during a slow synthesis. `delay_seconds` is the setting."""
        self._holding_phrases, self._holding_delay_seconds = phrases, delay_seconds

    def is_input_muted(self, allows_interruptions: bool) -> bool:
        """Return whether speech that must not be interrupted, or its echo, is audible."""
        end_time = self._protected_end_time if allows_interruptions else self.playback_end_time
        return get_time() < end_time + _ECHO_TAIL_SECONDS

    def get_position(self) -> PlaybackPosition | None:
        """Return None if nothing is queued."""
        if not self._sentences:
            return None
        sentence, *later_sentences = self._sentences
        response, played_count = sentence.response, self._count_played_samples(sentence)
        is_played = played_count > 0 and sentence.sample_count - played_count <= _END_OVERLAP_SECONDS * SAMPLE_RATE_HZ
        words = sentence.text.split()
        played_words = words[: len(words) * played_count // max(sentence.sample_count, 1)]
        return PlaybackPosition(
            response.text,
            " ".join([*response.played_sentences, *played_words]),
            (response.played_sample_count + played_count) / SAMPLE_RATE_HZ,
            is_question_played=(is_played if sentence.is_question else self._is_question_played)
            and not any(later.is_question for later in later_sentences),
            is_reply_played=is_played and not later_sentences,
        )

    def enqueue_response(self, text: str, sentences: Sequence[str], is_interruptible: bool = True) -> None:
        """Queue the sentences of one response. Those beyond `MAX_QUEUED_SENTENCES` are discarded."""
        self._is_question_played &= bool(self._sentences)
        response = _Response(self.response_count, text, is_interruptible)
        self.response_count += 1
        free_capacity = MAX_QUEUED_SENTENCES - len(self._sentences)
        self._sentences.extend(_QueuedSentence(sentence, response) for sentence in sentences[:free_capacity])
        if not self._is_paused:
            self.resume_playback()

    def pause_playback(self) -> None:
        """Stop the audio until `resume_playback`, unless the current response is not interruptible."""
        if not (self.is_active and self._sentences) or self._sentences[0].response.is_interruptible:
            self._stop_audio()

    def resume_playback(self) -> None:
        self._is_paused = False
        if self._sentences and not self.is_active:
            self._task = asyncio.create_task(self._play_sentences())

    def cancel_playback(self, is_forced: bool = False, kept_indices: Container[int] = ()) -> PlaybackPosition | None:
        """Pause, and discard the queued responses. Return the position if the current response is discarded.

        Unless `is_forced`, a response is kept if it is not interruptible, or if its index is in `kept_indices`.
        """

        def is_kept(response: _Response) -> bool:
            return not is_forced and (not response.is_interruptible or response.index in kept_indices)

        position = None
        if not (self._sentences and is_kept(self._sentences[0].response)):
            position = self.get_position()
            self._stop_audio()
        self._is_question_played = False
        for _ in range(len(self._sentences)):
            sentence = self._sentences.popleft()
            if is_kept(sentence.response):
                self._sentences.append(sentence)
            elif sentence.synthesis:
                sentence.synthesis.cancel()
        return position

    async def drain_queue(self) -> None:
        """Resume playback, and wait until it completes or is paused."""
        self.resume_playback()
        if self._task:
            await asyncio.wait([self._task])

    def _stop_audio(self) -> None:
        self._is_paused = True
        if self._task:
            self._task.cancel()
            self._task = None
        if self._is_playing:
            if self._sentences:
                self._sentences[0].played_sample_count = self._count_played_samples(self._sentences[0])
            self._is_playing = False
            self._transport.clear_audio()
            self.playback_end_time = get_time()
            self._echo_detector.record_stop(self.playback_end_time)

    def _count_played_samples(self, sentence: _QueuedSentence) -> int:
        if not (self._is_playing and sentence.sample_count):
            return sentence.played_sample_count
        remaining_seconds = max(0.0, self.playback_end_time - get_time())
        return max(0, sentence.sample_count - round(remaining_seconds * SAMPLE_RATE_HZ))

    async def _play_sentences(self) -> None:
        while self._sentences:
            try:
                samples = await self._wait_for_synthesis()
            except AudioIntentError as error:
                logger.error(f"Reply synthesis failed. {error}")
                self._transport.send_event("error", error="The reply could not be spoken; the server's log says why.")
                self._sentences.clear()
                break
            sentence = self._sentences[0]
            sentence.sample_count = len(samples)
            self._is_holding = any(sentence.tts_input in phrase for phrase in self._holding_phrases)
            if len(samples):
                start_index = _find_resume_index(samples, sentence.played_sample_count)
                await self._play_samples(samples[start_index:], sentence.response.is_interruptible)
            self._sentences.popleft()
            self._is_question_played |= sentence.is_question
            sentence.response.played_sentences.append(sentence.text)
            sentence.response.played_sample_count += len(samples)
            if not self._sentences:
                await self._transport.wait_for_playback()
        self._is_playing = False

    async def _wait_for_synthesis(self) -> np.ndarray:
        """Return the samples of the current sentence. Canceling the wait does not cancel the synthesis."""
        synthesis = self._prefetch_sentences(1)
        for phrase in cycle(self._holding_phrases):
            await asyncio.wait([_shield_future(synthesis)], timeout=self._get_holding_timeout_seconds())
            if synthesis.done():
                break
            for sentence in phrase:
                await self._play_holding_sentence(sentence, synthesis)
        return await _shield_future(synthesis)

    def _get_holding_timeout_seconds(self) -> float:
        if not self._is_holding:
            return _MAX_SYNTHESIS_WAIT_FACTOR * self._holding_delay_seconds
        due_time = self.playback_end_time + HOLDING_REPEAT_FACTOR * self._holding_delay_seconds
        return max(due_time - get_time(), _MIN_SYNTHESIS_WAIT_FACTOR * self._holding_delay_seconds)

    async def _play_holding_sentence(self, sentence: str, reply_synthesis: Future[np.ndarray]) -> None:
        synthesis = self._submit_synthesis(sentence)
        await asyncio.wait(map(_shield_future, (synthesis, reply_synthesis)), return_when=asyncio.FIRST_COMPLETED)
        if not (reply_synthesis.done() or synthesis.exception()):
            self._is_holding = True
            await self._play_samples(synthesis.result(), is_interruptible=True)

    async def _play_samples(self, samples: np.ndarray, is_interruptible: bool) -> None:
        duration_seconds, now = len(samples) / SAMPLE_RATE_HZ, get_time()
        self._is_playing, self.playback_end_time = True, now + duration_seconds
        if not is_interruptible:
            self._protected_end_time = self.playback_end_time
        self._echo_detector.record_playback(samples, now)
        self._transport.play_audio(samples)
        self._prefetch_sentences(2)
        await asyncio.sleep(duration_seconds)

    def _prefetch_sentences(self, sentence_count: int) -> Future[np.ndarray]:
        """Start synthesis of the first `sentence_count` queued sentences. Return the future of the last one."""
        for sentence in islice(self._sentences, sentence_count):
            synthesis = sentence.synthesis = sentence.synthesis or self._submit_synthesis(sentence.tts_input)
        return synthesis


def _shield_future(future: Future[np.ndarray]) -> asyncio.Future[np.ndarray]:
    shielded = asyncio.shield(asyncio.wrap_future(future))
    # Only the last waiter handles an exception, and asyncio would log it for each of the others.
    shielded.add_done_callback(lambda _: shielded.cancelled() or shielded.exception())
    return shielded


def _find_resume_index(samples: np.ndarray, pause_index: int) -> int:
    """Return the index of the lowest-energy frame shortly before `pause_index`, which is likely between two words."""
    if pause_index <= _MAX_REWIND_SAMPLES:
        return 0
    start_index = pause_index - _MAX_REWIND_SAMPLES
    frames = samples[start_index : pause_index - _MIN_REWIND_SAMPLES].reshape(-1, _REWIND_FRAME_SAMPLES)
    return start_index + int(np.square(frames).sum(axis=1).argmin()) * _REWIND_FRAME_SAMPLES
