"""The channel for uploads, WebSocket calls and the web pages, under /webhooks/audio/."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from pydantic import Field
from rasa.core.channels.channel import InputChannel, OutputChannel
from sanic import Blueprint, HTTPResponse, Request, response

from rasa_audio_intent.audio.clip import MAX_UTTERANCE_SECONDS, AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.pcm import to_pcm_bytes
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.channels.auth import Authenticator
from rasa_audio_intent.channels.call_runner import RasaCallRunner
from rasa_audio_intent.channels.credentials import CredentialsError, parse_credentials
from rasa_audio_intent.channels.http_errors import HttpError, build_error_response
from rasa_audio_intent.channels.metrics import METRICS_CONTENT_TYPE
from rasa_audio_intent.channels.pages import register_page_routes
from rasa_audio_intent.channels.review import ReviewApi
from rasa_audio_intent.channels.uploads import decode_upload, read_body
from rasa_audio_intent.channels.web_transport import CHANNEL_NAME, handle_web_call
from rasa_audio_intent.channels.websocket import serve_websocket
from rasa_audio_intent.components.agent import handle_audio, parse_audio
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL, Priority

UploadHandler = Callable[[Request, AudioClip, bool], Awaitable[HTTPResponse]]


class AudioInputSettings(CallSettings):
    token: str = Field("", repr=False)
    anonymous: bool = False
    max_upload_mb: float = Field(25, gt=0)
    max_uploads: int = Field(32, ge=1)
    test_manifest: str = Field("tests/audio.csv", min_length=1)


class AudioInput(InputChannel):
    def __init__(self, settings: AudioInputSettings) -> None:
        if not settings.token.strip() and not settings.anonymous:
            raise CredentialsError(
                "rasa_audio_intent.AudioInput needs a `token` in credentials.yml, as Rasa's --auth-token does not "
                "protect channels. To allow unauthenticated clients, set `anonymous: true` instead."
            )
        self._settings = settings
        self._authenticator = Authenticator(settings.token.strip(), settings.anonymous)
        self._call_runner = RasaCallRunner(self.name(), settings)
        self._active_upload_count = 0

    @classmethod
    def name(cls) -> str:
        return CHANNEL_NAME

    @classmethod
    def from_credentials(cls, credentials: dict[str, Any] | None) -> "AudioInput":
        return cls(parse_credentials(AudioInputSettings, cls.__name__, credentials))

    def get_output_channel(self) -> OutputChannel:
        return self._call_runner.create_output_channel()

    def blueprint(self, on_new_message: object) -> Blueprint:
        routes = Blueprint("audio_webhook")
        self._call_runner.register_routes(routes)

        # Streaming routes, so that the token and the size are checked before the body is read.
        @routes.post("/parse", stream=True, name="parse")
        async def post_parse(request: Request) -> HTTPResponse:
            return await self._handle_upload(request, self._parse_clip)

        @routes.post("/webhook", stream=True, name="webhook")
        async def post_webhook(request: Request) -> HTTPResponse:
            return await self._handle_upload(request, self._run_turn)

        @routes.post("/decode", stream=True, name="decode")
        async def post_decode(request: Request) -> HTTPResponse:
            return await self._handle_upload(request, _encode_pcm)

        @routes.get("/stream", name="stream")
        async def open_stream(request: Request) -> HTTPResponse:
            return await serve_websocket(
                request, lambda socket: handle_web_call(socket, self._authenticator, self._call_runner)
            )

        @routes.get("/metrics", name="metrics")
        async def get_metrics(request: Request) -> HTTPResponse:
            try:
                self._authenticator.require_token(request)
            except AudioIntentError as error:
                return build_error_response(error)
            return response.raw(self._call_runner.worker.metrics.render_text(), content_type=METRICS_CONTENT_TYPE)

        @routes.get("/auth", name="auth")
        async def check_token(request: Request) -> HTTPResponse:
            try:
                return response.json({"anonymous": not self._authenticator.check_request(request)})
            except AudioIntentError as error:
                return build_error_response(error)

        register_page_routes(routes, self.url_prefix())
        ReviewApi(self._authenticator, self._settings.test_manifest).register_routes(routes)
        return routes

    async def _handle_upload(self, request: Request, handle_clip: UploadHandler) -> HTTPResponse:
        self._active_upload_count += 1
        try:
            is_authenticated = self._authenticator.check_request(request)
            if self._active_upload_count > self._settings.max_uploads:
                message = f"The active upload count has reached max_uploads={self._settings.max_uploads}. Retry later."
                raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, message)
            body = await read_body(request, self._settings.max_upload_mb)
            clip = await INFERENCE_POOL.submit_job(Priority.UPLOAD, decode_upload, body, request.content_type)
            return await handle_clip(request, clip, is_authenticated)
        except AudioIntentError as error:
            return build_error_response(error)
        finally:
            self._active_upload_count -= 1

    async def _parse_clip(self, request: Request, clip: AudioClip, is_authenticated: bool) -> HTTPResponse:
        agent, requested_id = request.app.ctx.agent, request.args.get("sender")
        sender_id = requested_id and await self._authenticator.resolve_sender_id(agent, is_authenticated, requested_id)
        return response.json(await parse_audio(agent, clip, sender_id))

    async def _run_turn(self, request: Request, clip: AudioClip, is_authenticated: bool) -> HTTPResponse:
        agent = request.app.ctx.agent
        sender_id = await self._authenticator.resolve_sender_id(agent, is_authenticated, request.args.get("sender"))
        turn = await handle_audio(agent, clip, sender_id, input_channel=self.name())
        await self._call_runner.record_upload(sender_id, clip, turn)
        headers = {"X-Sender": quote(sender_id), "X-Audio-Rejection": turn.parse["audio"]["rejection"] or "none"}
        return response.json(turn.replies, headers=headers)


async def _encode_pcm(request: Request, clip: AudioClip, is_authenticated: bool) -> HTTPResponse:
    # A lossy codec's padding can exceed the limit, at which a call would start a second utterance.
    return response.raw(to_pcm_bytes(clip.samples[: round(MAX_UTTERANCE_SECONDS * SAMPLE_RATE_HZ)]))
