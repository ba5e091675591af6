"""Measures a live call's latency from the last sample of speech to the reply, against faster-whisper base.en + DIET.

    python -m benchmarks.call_wait SUITES/words [--clips 30]

Every scenario has the same 500 ms of trailing silence, and the scenarios are interleaved, five clips per call.
The cascade is measured twice: in the conventional design, starting after the silence (it is given the exact endpoint),
and inside this package's call session, which gives it the same speculative parse as the plugin.
"""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from statistics import median

import numpy as np

from benchmarks.bots import (
    END_SILENCE_SECONDS,
    build_argument_parser,
    get_or_train_model,
    read_intent_names,
    read_samples,
    trim_trailing_silence,
)
from benchmarks.tables import print_table
from rasa_audio_intent.training.manifest import read_manifest
from tests.channels.clients import AudioSocketCallClient, CallClient, TwilioCallClient, WebCallClient, wait_until
from tests.channels.server import Server, serve_model

CLIPS_PER_CALL = 5
REPLY_TIMEOUT_SECONDS = 5


@dataclass
class Scenario:
    create_client: Callable[[], CallClient]
    uses_push_to_talk: bool = False
    text_latencies_ms: list[float] = field(default_factory=list)
    audio_latencies_ms: list[float] = field(default_factory=list)

    async def run_call(self, waveforms: list[np.ndarray]) -> None:
        async with self.create_client() as client:
            for samples in waveforms:
                await self._run_turn(client, samples)

    async def _run_turn(self, client: CallClient, samples: np.ndarray) -> None:
        if self.uses_push_to_talk:
            await client.send_message({"type": "hold"})
        await client.stream_silence(0.3)
        speech_end_time = await client.stream_audio(samples)
        if self.uses_push_to_talk:
            await asyncio.sleep(speech_end_time + END_SILENCE_SECONDS - time.monotonic())
            await client.send_message({"type": "release"})

        def get_latencies_ms(event_type: str) -> list[float]:
            timestamps = (event["timestamp"] for event in client.get_events(event_type))
            return [1000 * (timestamp - speech_end_time) for timestamp in timestamps if timestamp > speech_end_time]

        try:
            await wait_until(lambda: get_latencies_ms("audio"), REPLY_TIMEOUT_SECONDS)
        except TimeoutError:
            return
        self.text_latencies_ms += get_latencies_ms("reply")[:1]
        self.audio_latencies_ms += get_latencies_ms("audio")[:1]
        await client.wait_for_playback_end(idle_seconds=0.2)


async def warm_up(server: Server, intents: list[str], samples: np.ndarray) -> None:
    """Load the voice and synthesize each reply once, so that no scenario's latency includes a cache miss."""
    async with WebCallClient(server, stream_continuously=False) as client:
        await client.send_push_to_talk(samples)
        for intent in intents:
            client.events.clear()
            await client.send_message({"type": "text", "text": f"/{intent}"})
            await wait_until(lambda: client.get_events("turn_done") and client.get_events("audio"))


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("--clips", type=int, default=30)
    args = parser.parse_args()
    recordings = random.Random(0).sample(read_manifest(args.suite / "clean.csv"), args.clips)
    waveforms = [trim_trailing_silence(read_samples(recording.path)) for recording in recordings]
    models = [get_or_train_model(args.suite, pipeline) for pipeline in ("plugin", "cascade")]
    settings = {"end_silence_ms": 1000 * END_SILENCE_SECONDS, "max_turns_per_minute": 1000}
    with ExitStack() as stack:
        plugin_server, cascade_server = servers = [
            stack.enter_context(serve_model(model, settings)) for model in models
        ]
        for server in servers:
            asyncio.run(warm_up(server, read_intent_names(args.suite), waveforms[0]))
        scenarios = {
            "plugin, WebSocket": Scenario(partial(WebCallClient, plugin_server)),
            "plugin, Twilio": Scenario(partial(TwilioCallClient, plugin_server)),
            "plugin, AudioSocket": Scenario(partial(AudioSocketCallClient, plugin_server)),
            "cascade, after the silence": Scenario(partial(WebCallClient, cascade_server), uses_push_to_talk=True),
            "cascade, with our speculative parse": Scenario(partial(WebCallClient, cascade_server)),
        }
        for start in range(0, len(waveforms), CLIPS_PER_CALL):
            for scenario in scenarios.values():
                asyncio.run(scenario.run_call(waveforms[start : start + CLIPS_PER_CALL]))

    rows = []
    for name, scenario in scenarios.items():
        text_ms, audio_ms = scenario.text_latencies_ms, scenario.audio_latencies_ms
        offsets_ms = (0, 1000 * END_SILENCE_SECONDS)
        text_cells = [f"{median(text_ms) - offset_ms:.0f}" if text_ms else "" for offset_ms in offsets_ms]
        rows.append([name, f"{len(audio_ms)} of {len(waveforms)}", *text_cells, f"{median(audio_ms):.0f}"])
    print_table(["median, ms", "answered", "text reply", "of that, beyond the silence", "first audio"], rows)


if __name__ == "__main__":
    main()
