"""The JSON routes of the review page, under /webhooks/audio/review/."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, fields
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, StrictStr, validator
from sanic import Blueprint, HTTPResponse, Request, response

from rasa_audio_intent.calls.transport import ProtocolError
from rasa_audio_intent.capture.export import Correction, export_turn
from rasa_audio_intent.capture.store import CaptureStore, MissingTurnError, TurnFilter
from rasa_audio_intent.capture.turn import DOUBT_WEIGHTS
from rasa_audio_intent.channels.auth import Authenticator
from rasa_audio_intent.channels.capture import get_capture_stores
from rasa_audio_intent.channels.http_errors import HttpError, build_error_response
from rasa_audio_intent.channels.message_model import MessageModel
from rasa_audio_intent.channels.uploads import read_body
from rasa_audio_intent.components.agent import get_processor
from rasa_audio_intent.components.graph_context import get_options
from rasa_audio_intent.components.labels import get_label_choices
from rasa_audio_intent.errors import AudioIntentError, format_suggestion
from rasa_audio_intent.text.parses import get_full_intent

DEFAULT_RECORDINGS = "recordings"
_MAX_BODY_MB = 0.1

ReviewHandler = Callable[..., Awaitable[HTTPResponse]]


class _Query(MessageModel):
    store: int = Field(0, ge=0)
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=500)
    order: Literal["doubtful", "newest"] = "doubtful"


class _ExportRequest(MessageModel):
    destination: Literal["recordings", "tests"]
    intent: StrictStr
    text: StrictStr = ""
    entities: dict[StrictStr, list[StrictStr]] = Field(default_factory=dict)

    @validator("text", "entities")
    def _check_characters(cls, value: Any) -> Any:
        text = json.dumps(value, ensure_ascii=False)
        if "\\u0000" in text or text.encode(errors="replace").decode() != text:
            raise ValueError("must not contain a null character or an unpaired surrogate")
        return value


class ReviewApi:
    def __init__(self, authenticator: Authenticator, test_manifest: str) -> None:
        self._authenticator = authenticator
        self._test_manifest = test_manifest

    def register_routes(self, routes: Blueprint) -> None:
        for method, path, handler in (
            ("GET", "choices", _get_choices),
            ("GET", "turns", _list_turns),
            ("GET", "turns/<turn_id:str>", _get_turn),
            ("GET", "turns/<turn_id:str>/audio", _get_audio),
            ("POST", "turns/<turn_id:str>", self._export_turn),
            ("DELETE", "turns/<turn_id:str>", _delete_turn),
        ):
            route_handler = self._wrap_handler(handler)  # type: ignore[arg-type]
            name = f"review{handler.__name__}"
            routes.add_route(route_handler, f"/review/{path}", [method], name=name, stream=method == "POST")

    def _wrap_handler(self, handler: ReviewHandler) -> ReviewHandler:
        """Add authentication, the selection of a store, and error responses."""

        async def handle_request(request: Request, **path_parameters: str) -> HTTPResponse:
            try:
                self._authenticator.require_token(request)
                result = await handler(request, _select_store(request), **path_parameters)
            except MissingTurnError as error:
                result = build_error_response(HttpError(HTTPStatus.NOT_FOUND, str(error)))
            except ProtocolError as error:
                result = build_error_response(HttpError(HTTPStatus.BAD_REQUEST, str(error)))
            except AudioIntentError as error:
                result = build_error_response(error)
            # The browser's disk cache would outlive `capture_days`.
            result.headers["Cache-Control"] = "no-store"
            return result

        return handle_request

    async def _export_turn(self, request: Request, store: CaptureStore, turn_id: str) -> HTTPResponse:
        try:
            body = _ExportRequest.parse_message(json.loads(await read_body(request, _MAX_BODY_MB)))
        except (ValueError, RecursionError):
            raise ProtocolError("The body must be a JSON object.") from None
        processor = get_processor(request.app.ctx.agent)
        if body.intent not in (intents := get_label_choices(processor).intents):
            raise ProtocolError(
                f"The intent {body.intent!r} has no examples. {format_suggestion(body.intent, intents)}"
            )
        recordings = get_options(processor.model_metadata.predict_schema, processor.model_metadata.language).recordings
        manifests = {"recordings": Path(recordings or DEFAULT_RECORDINGS), "tests": Path(self._test_manifest)}
        correction = Correction(body.intent, body.text, body.entities)
        omitted_columns = await asyncio.to_thread(export_turn, store, turn_id, correction, manifests, body.destination)
        manifest = manifests[body.destination]
        sentences = [f"Added to {manifest} as {body.intent}."]
        if body.destination == "tests":
            sentences.append(f"Run `rasa-audio evaluate models {manifest}` to test it.")
        elif recordings:
            sentences.append("Run `rasa train` to learn it.")
        else:
            sentences.append(f"Set `recordings: {manifest}` for AudioIntentClassifier in config.yml; run `rasa train`.")
        sentences += [f"The manifest has no `{name}` column, so that label is omitted." for name in omitted_columns]
        return response.json({"message": " ".join(sentences)})


def _parse_query(request: Request) -> _Query:
    return _Query.parse_message(dict(request.query_args))


def _select_store(request: Request) -> CaptureStore:
    stores, index = get_capture_stores(request.app), _parse_query(request).store
    if not stores:
        message = "Capture is off. Set `capture_directory` for a channel in credentials.yml, and restart the server."
        raise HttpError(HTTPStatus.NOT_FOUND, message)
    if index >= len(stores):
        raise ProtocolError(f"`store` must be less than {len(stores)}.")
    return stores[index]


async def _get_choices(request: Request, store: CaptureStore) -> HTTPResponse:
    return response.json(
        {
            **asdict(get_label_choices(get_processor(request.app.ctx.agent))),
            "filters": {"doubt": list(DOUBT_WEIGHTS), **await asyncio.to_thread(store.list_filter_values)},
            "stores": [str(other_store.directory) for other_store in get_capture_stores(request.app)],
        }
    )


async def _list_turns(request: Request, store: CaptureStore) -> HTTPResponse:
    query = _parse_query(request)
    turn_filter = TurnFilter(**{field.name: request.args.get(field.name, "") for field in fields(TurnFilter)})
    turns, total_count = await asyncio.to_thread(
        store.list_turns, turn_filter, query.limit, query.offset, is_newest_first=query.order == "newest"
    )
    return response.json({"turns": turns, "total": total_count})


async def _get_turn(request: Request, store: CaptureStore, turn_id: str) -> HTTPResponse:
    turn = await asyncio.to_thread(store.get_turn, turn_id)
    for intent in turn["parse"]["audio"]["alternatives"]["intents"]:
        intent["name"] = get_full_intent(intent["name"], turn["parse"])
    return response.json(turn)


async def _get_audio(request: Request, store: CaptureStore, turn_id: str) -> HTTPResponse:
    return response.raw(await asyncio.to_thread(store.get_audio, turn_id), content_type="audio/flac")


async def _delete_turn(request: Request, store: CaptureStore, turn_id: str) -> HTTPResponse:
    await asyncio.to_thread(store.delete_turn, turn_id)
    return response.empty()
