"""Phone calls through Twilio Media Streams, under /webhooks/twilio_stream/."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl

from multidict import MultiDict
from pydantic import Field, validator
from rasa.core.channels.channel import InputChannel, OutputChannel
from sanic import Blueprint, HTTPResponse, Request, response
from twilio.request_validator import RequestValidator
from twilio.twiml.voice_response import VoiceResponse

from rasa_audio_intent.calls.ending import TRANSFER
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import CallInfo
from rasa_audio_intent.channels.auth import validate_sender_id
from rasa_audio_intent.channels.call_outcome import ENDED, FAILED, UNKNOWN, CallOutcome
from rasa_audio_intent.channels.call_runner import RasaCallRunner
from rasa_audio_intent.channels.credentials import parse_credentials
from rasa_audio_intent.channels.http_errors import HttpError, build_error_response
from rasa_audio_intent.channels.stream_token import TOKEN_PARAMETER, check_stream_token, issue_stream_token
from rasa_audio_intent.channels.twilio_transport import TwilioTransport, receive_stream_start
from rasa_audio_intent.channels.uploads import read_body
from rasa_audio_intent.channels.websocket import NORMAL_CLOSURE, POLICY_VIOLATION, WebSocket, serve_websocket
from rasa_audio_intent.errors import AudioIntentError

logger = logging.getLogger(__name__)

_MAX_FORM_MEGABYTES = 0.1
_CONNECTED_DIAL_STATUSES = ("completed", "answered")

TwimlBuilder = Callable[[Request, MultiDict[str]], Awaitable[VoiceResponse]]


class TwilioSettings(CallSettings):
    auth_token: str = Field(min_length=1, repr=False)
    public_url: str

    @validator("public_url")
    def _validate_public_url(cls, url: str) -> str:
        if not url.startswith("https://") or "?" in url:
            raise ValueError("Twilio streams only to an https:// address with no query, like https://bot.example.org")
        return url.rstrip("/")


class TwilioStreamInput(InputChannel):
    def __init__(self, settings: TwilioSettings) -> None:
        # Twilio signs the URL that it requested, which a proxy hides from the server.
        self._base_url = f"{settings.public_url}/webhooks/{self.url_prefix()}"
        self._stream_url = f"wss{self._base_url.removeprefix('https')}/stream"
        self._auth_token = settings.auth_token
        self._validator = RequestValidator(settings.auth_token)
        self._call_runner = RasaCallRunner(self.name(), settings)

    @classmethod
    def name(cls) -> str:
        return "twilio_stream"

    @classmethod
    def from_credentials(cls, credentials: dict[str, Any] | None) -> "TwilioStreamInput":
        return cls(parse_credentials(TwilioSettings, cls.__name__, credentials))

    def get_output_channel(self) -> OutputChannel:
        return self._call_runner.create_output_channel()

    def blueprint(self, on_new_message: object) -> Blueprint:
        routes = Blueprint("twilio_stream_webhook")
        self._call_runner.register_routes(routes)
        self._add_twiml_route(routes, "webhook", self._answer_call)
        self._add_twiml_route(routes, "stream_ended", self._continue_after_stream)
        self._add_twiml_route(routes, "dial_ended", self._continue_after_dial)

        @routes.get("/stream", name="stream")
        async def open_stream(request: Request) -> HTTPResponse:
            try:
                self._check_signature(request, [self._stream_url, f"{self._stream_url}/"], MultiDict())
                self._call_runner.check_availability()
            except AudioIntentError as error:
                return build_error_response(error)
            return await serve_websocket(request, self._handle_stream)

        return routes

    def _add_twiml_route(self, routes: Blueprint, name: str, build_twiml: TwimlBuilder) -> None:
        @routes.post(f"/{name}", stream=True, name=name)
        async def post_request(request: Request) -> HTTPResponse:
            try:
                body = await read_body(request, _MAX_FORM_MEGABYTES)
                # Sanic's form parser omits empty fields, which the signature covers.
                form = MultiDict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
                query = f"?{request.query_string}" if request.query_string else ""
                self._check_signature(request, [f"{self._base_url}/{name}{query}"], form)
            except AudioIntentError as error:
                return build_error_response(error)
            return response.text(str(await build_twiml(request, form)), content_type="text/xml; charset=utf-8")

    def _check_signature(self, request: Request, urls: list[str], form: MultiDict[str]) -> None:
        signature = request.headers.get("x-twilio-signature", "")
        if not any(self._validator.validate(url, form, signature) for url in urls):
            raise HttpError(HTTPStatus.FORBIDDEN, "The Twilio signature is wrong. Check `auth_token` and `public_url`.")

    async def _answer_call(self, request: Request, form: MultiDict[str]) -> VoiceResponse:
        twiml, call_sid = VoiceResponse(), form.get("CallSid", "")
        try:
            self._call_runner.check_availability()
        except AudioIntentError as error:
            logger.warning(f"A Twilio call is rejected as busy. {error}")
            twiml.reject(reason="busy")
            return twiml
        # A call may be redirected here twice, and a second stream that fails must not repeat the first one's transfer.
        await self._call_runner.save_outcome(call_sid, CallOutcome(UNKNOWN))
        stream = twiml.connect(action=f"{self._base_url}/stream_ended").stream(url=self._stream_url)
        parameters = {"from": form.get("From"), "to": form.get("To"), **dict(request.query_args)}
        parameters[TOKEN_PARAMETER] = issue_stream_token(self._auth_token, call_sid)
        for name, value in parameters.items():
            if value:
                stream.parameter(name=name, value=value)
        return twiml

    async def _continue_after_stream(self, request: Request, form: MultiDict[str]) -> VoiceResponse:
        outcome = await self._call_runner.load_outcome(form.get("CallSid", ""))
        if outcome.status != TRANSFER:
            return self._build_hang_up(is_failure=outcome.status != ENDED)
        twiml = VoiceResponse()
        dial = twiml.dial(action=f"{self._base_url}/dial_ended")
        if outcome.destination.lower().startswith(("sip:", "sips:")):
            dial.sip(outcome.destination)
        elif "@" in outcome.destination:
            dial.sip(f"sip:{outcome.destination}")
        elif outcome.destination.startswith("client:"):
            dial.client(outcome.destination.removeprefix("client:"))
        else:
            dial.number(outcome.destination)
        return twiml

    async def _continue_after_dial(self, request: Request, form: MultiDict[str]) -> VoiceResponse:
        if is_failure := (status := form.get("DialCallStatus")) not in _CONNECTED_DIAL_STATUSES:
            logger.warning(f"The transfer of call {form.get('CallSid')!r} ended with DialCallStatus={status!r}.")
        return self._build_hang_up(is_failure)

    def _build_hang_up(self, is_failure: bool) -> VoiceResponse:
        twiml, phrases = VoiceResponse(), self._call_runner.get_phrases()
        if is_failure and phrases.failure:
            twiml.say(phrases.failure, language=phrases.locale)
        twiml.hangup()
        return twiml

    async def _handle_stream(self, socket: WebSocket) -> int:
        """Run the call of one media stream. Return the WebSocket close code."""
        try:
            start = await receive_stream_start(socket)
            call_sid = validate_sender_id(start.call_sid)
            check_stream_token(self._auth_token, call_sid, start.custom_parameters.pop(TOKEN_PARAMETER, ""))
            transport = TwilioTransport(socket, start.stream_sid)
            call_info = CallInfo(call_sid, self.name(), start.custom_parameters)
            call_end = await self._call_runner.run_call(transport, call_info)
        except (AudioIntentError, asyncio.TimeoutError) as error:
            logger.warning(f"A Twilio stream is rejected: {error!r}")
            return POLICY_VIOLATION
        # Without a `stop` message, only the stream was lost, and the caller is still on the line.
        is_stream_lost = call_end.reason == "caller" and not transport.is_stopped
        # Twilio requests `stream_ended` as soon as the stream closes.
        await self._call_runner.save_outcome(
            call_sid, CallOutcome(FAILED) if is_stream_lost else CallOutcome.from_call_end(call_end)
        )
        return POLICY_VIOLATION if call_end.reason == "error" else NORMAL_CLOSURE
