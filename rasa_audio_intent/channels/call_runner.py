"""What every call channel needs from the server: admission, sessions, outcomes, warm-up and the health route."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from rasa.core.channels.channel import OutputChannel
from rasa.engine.exceptions import GraphComponentException
from sanic import Blueprint, HTTPResponse, Request, Sanic, response

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.calls.admission import LOAD_ESTIMATOR
from rasa_audio_intent.calls.ending import CallEnd
from rasa_audio_intent.calls.manager import CallManager, CallRefusedError
from rasa_audio_intent.calls.notices import CallPhrases, get_call_phrases
from rasa_audio_intent.calls.observer import CallObserver, ObserverGroup, TurnOutcome, TurnRecord, TurnSource
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import CallInfo, Transport
from rasa_audio_intent.channels.call_log import LogObserver
from rasa_audio_intent.channels.call_outcome import UNKNOWN, CallOutcome
from rasa_audio_intent.channels.capture import ChannelCapture
from rasa_audio_intent.channels.credentials import CredentialsError
from rasa_audio_intent.channels.metrics import MetricsObserver, enable_multiprocess_mode
from rasa_audio_intent.channels.output_channel import CallOutputChannel
from rasa_audio_intent.channels.rasa_backend import RasaBackend, get_language_code, load_model_state
from rasa_audio_intent.channels.worker import READY, Worker
from rasa_audio_intent.components.agent import AudioTurn, get_processor, has_speech
from rasa_audio_intent.components.call_cost import estimate_cores_per_call
from rasa_audio_intent.components.dialogue import fetch_dialogue_context
from rasa_audio_intent.components.speech import get_reply_speaker
from rasa_audio_intent.errors import AudioIntentError, ModelError
from rasa_audio_intent.runtime.memory import release_free_memory
from rasa_audio_intent.runtime.onnx_model import OnnxModel
from rasa_audio_intent.tts.replies import check_voice_name

logger = logging.getLogger(__name__)


class RasaCallRunner:
    """Runs the calls of one channel, each with a `RasaBackend`."""

    worker: Worker  # set when the worker process starts

    def __init__(self, channel_name: str, settings: CallSettings) -> None:
        self._channel_name, self._settings = channel_name, settings
        self._manager = CallManager(settings)
        self._capture = ChannelCapture(settings, channel_name)
        try:
            check_voice_name(settings.voice)
        except AudioIntentError as error:
            raise self._build_voice_error(error) from error

    @property
    def is_draining(self) -> bool:
        return self._manager.is_draining

    def register_routes(self, blueprint: Blueprint) -> None:
        """Add the health route, and the listeners for the server's start and stop."""
        self._capture.register_listeners(blueprint)

        @blueprint.listener("main_process_start")
        async def share_metrics(app: Sanic, _: object) -> None:
            if app.state.workers > 1:
                enable_multiprocess_mode()

        @blueprint.listener("before_server_start")
        async def attach_worker(app: Sanic, _: object) -> None:
            self.worker = Worker.from_app(app)
            self.worker.add_channel(self._channel_name, self._manager)

        @blueprint.listener("after_server_start")
        async def start_worker(*_: object) -> None:
            self.worker.start_services()
            await self._warm_up()
            release_free_memory()
            self.worker.mark_warm(self._channel_name)

        @blueprint.listener("before_server_stop")
        async def end_all_calls(*_: object) -> None:
            await self._manager.end_all_calls()

        @blueprint.listener("after_server_stop")
        async def close_worker(*_: object) -> None:
            self.worker.close()

        @blueprint.get("/health", name="health")
        async def get_health(request: Request) -> HTTPResponse:
            health = self.worker.get_health()
            status = HTTPStatus.OK if health["status"] == READY else HTTPStatus.SERVICE_UNAVAILABLE
            return response.json(health, status=status.value)

    def check_availability(self) -> None:
        """Raise `ModelError` if the server has no model, and `CallRefusedError` if it is full or draining."""
        try:
            get_processor(self.worker.app.ctx.agent)
            self._manager.check_capacity()
        except (ModelError, CallRefusedError) as error:
            reason = error.reason if isinstance(error, CallRefusedError) else "no_model"
            self.worker.metrics.refused_calls.labels(self._channel_name, reason).inc()
            raise

    async def run_call(self, transport: Transport, call_info: CallInfo) -> CallEnd:
        """Run a call until it ends."""
        self.check_availability()
        send_external_response = partial(self.worker.send_external_response, self._channel_name)
        backend = RasaBackend(
            lambda: self.worker.app.ctx.agent, call_info, self._settings.voice, send_external_response
        )
        return await self._manager.run_call(transport, backend, call_info, self._create_observers(call_info.sender_id))

    def create_output_channel(self) -> OutputChannel:
        """Return a channel that sends each response to the live call of its recipient."""
        return CallOutputChannel(self._channel_name, partial(self.worker.send_external_response, self._channel_name))

    async def record_upload(self, sender_id: str, clip: AudioClip, turn: AudioTurn) -> None:
        parse, context = turn.parse, turn.context
        outcome = TurnOutcome.from_parse(parse) if has_speech(parse) else TurnOutcome.IGNORED
        record = TurnRecord(TurnSource.UPLOAD, outcome, parse, clip, context, is_sensitive=context.is_sensitive)
        if self._capture.is_enabled and has_speech(parse):
            record.next_context = await fetch_dialogue_context(get_processor(self.worker.app.ctx.agent), sender_id)
        ObserverGroup(self._create_observers(sender_id)).notify_all(lambda observer: observer.record_turn(record))

    async def save_outcome(self, call_id: str, outcome: CallOutcome) -> None:
        self.worker.postpone_stop()
        await self.worker.shared_state.set_value(f"{self._channel_name}:{call_id}", outcome.to_text())

    async def load_outcome(self, call_id: str) -> CallOutcome:
        text = await self.worker.shared_state.get_value(f"{self._channel_name}:{call_id}")
        return CallOutcome.from_text(text or UNKNOWN)

    def get_phrases(self) -> CallPhrases:
        processor = self.worker.app.ctx.agent.processor
        return get_call_phrases(self._settings, get_language_code(processor) if processor else "en")

    def _create_observers(self, sender_id: str) -> list[CallObserver]:
        return [
            MetricsObserver(self.worker.metrics, self._channel_name),
            LogObserver(self._channel_name, sender_id),
            *self._capture.create_observers(sender_id),
        ]

    async def _warm_up(self) -> None:
        """Load the voice, and synthesize the notices, which are needed when the server is slow or failing."""
        if not (processor := self.worker.app.ctx.agent.processor):
            return
        await asyncio.to_thread(load_model_state, processor)
        await asyncio.to_thread(OnnxModel.load_concurrent_sessions)
        if self.worker.is_first_channel(self._channel_name):
            with suppress(ModelError, GraphComponentException):  # Each turn reports such an error itself.
                LOAD_ESTIMATOR.set_prior(await asyncio.to_thread(estimate_cores_per_call, processor))
        phrases = self.get_phrases().list_synthesized_phrases()
        try:
            speaker = get_reply_speaker(processor, self._settings.voice)
            await asyncio.to_thread(speaker.warm_up, phrases)
            sentences = [sentence for phrase in phrases for sentence in speaker.to_sentences({"text": phrase})]
            for sentence in sentences:
                await asyncio.wrap_future(speaker.submit_synthesis(sentence))
        except AudioIntentError as error:
            if self._settings.voice:
                raise self._build_voice_error(error) from error
            # A server that only takes uploads needs no voice.
            logger.error(f"The channel {self._channel_name!r} cannot speak its replies. {error}")

    def _build_voice_error(self, error: AudioIntentError) -> CredentialsError:
        return CredentialsError(f"credentials.yml, key 'voice' of the channel {self._channel_name!r}: {error}")
