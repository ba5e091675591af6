"""Serves the cascade beside the plugin, with the same upload routes and the same DIET model."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from rasa.core.channels.channel import InputChannel, UserMessage
from sanic import Blueprint, HTTPResponse, Request, response

from benchmarks.cascade import CascadeRecognizer, build_recognizer
from rasa_audio_intent import AudioClip
from rasa_audio_intent.runtime.concurrency import get_cpu_count

# By name: the model size, whether it gets hotwords, and its worker count. One worker per core has the best throughput.
CASCADES = {
    "base.en": ("base.en", False, 1),
    "base.en-hotwords": ("base.en", True, 1),
    "tiny.en": ("tiny.en", False, 1),
    "base.en-concurrent": ("base.en", False, get_cpu_count()),
}


class CascadeInput(InputChannel):
    def __init__(self, nlu_path: str) -> None:
        self._nlu_path = nlu_path
        self._executor = ThreadPoolExecutor(get_cpu_count())
        self._get_recognizer = cache(self._build_recognizer)

    @classmethod
    def name(cls) -> str:
        return "cascade"

    @classmethod
    def from_credentials(cls, credentials: dict[str, Any]) -> "CascadeInput":
        return cls(credentials["nlu_path"])

    def blueprint(self, on_new_message: Callable[[UserMessage], Awaitable[None]]) -> Blueprint:
        routes = Blueprint("cascade")

        @routes.post("/<name>/parse")
        async def parse_upload(request: Request, name: str) -> HTTPResponse:
            return response.json(
                await request.app.ctx.agent.parse_message(await self._transcribe_upload(request, name))
            )

        @routes.post("/<name>/webhook")
        async def run_turn(request: Request, name: str) -> HTTPResponse:
            await on_new_message(
                UserMessage(await self._transcribe_upload(request, name), None, request.args.get("sender"))
            )
            return response.json([])

        return routes

    async def _transcribe_upload(self, request: Request, name: str) -> str:
        recognizer = self._get_recognizer(name)
        job = self._executor.submit(lambda: recognizer(AudioClip.from_bytes(request.body)))
        return await asyncio.wrap_future(job)

    def _build_recognizer(self, name: str) -> CascadeRecognizer:
        return build_recognizer(self._nlu_path, *CASCADES[name])
