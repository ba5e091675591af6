"""Offers concurrent calls that each stream a clip periodically and receive the reply, and verifies every turn.

    python -m benchmarks.call_load SUITES/bank --manifest requests [--calls 50] [--minutes 10] [--period 10]

Only clips that the bot classifies correctly and confidently as uploads are used, and the bot replies with the intent's
name. A reply that belongs to another call or turn therefore counts as an error. The clients share the server's cores.
"""

import argparse
import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
import psutil

from benchmarks.bots import (
    build_argument_parser,
    get_or_train_model,
    is_parse_correct,
    read_samples,
    trim_trailing_silence,
)
from benchmarks.tables import print_table
from rasa_audio_intent import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.training.manifest import Recording, read_manifest
from tests.channels.clients import WebCallClient
from tests.channels.server import Server, serve_model

MIN_CONFIDENCE = 0.9
# Of each period, for the end of the turn and the reply.
REPLY_SECONDS = 3

LoadedClip = tuple[Recording, np.ndarray]  # the samples end with the last sample of speech


@dataclass(frozen=True)
class Turn:
    minute: int
    status: str
    parse_ms: float | None  # without the wait for a thread
    latency_ms: float | None


async def run_call(
    server: Server, clips: list[LoadedClip], rng: random.Random, start_time: float, args: argparse.Namespace
) -> list[Turn]:
    """Return no turn if the call is refused."""
    turns = []
    start_time += rng.uniform(0, args.ramp)
    await asyncio.sleep(start_time - time.monotonic())
    async with WebCallClient(server) as client:
        for offset_seconds in range(0, 60 * args.minutes, args.period) if client.sender else ():
            recording, samples = rng.choice(clips)
            client.events.clear()
            speech_end_time = await client.stream_audio(samples)
            await asyncio.sleep(start_time + offset_seconds + args.period - time.monotonic())
            replies = client.get_events("reply")
            if len(replies) != 1:
                status = "more than one reply" if replies else "no reply before the next clip"
            elif (replies[0]["recipient_id"], replies[0]["text"]) != (client.sender, recording.intent):
                status = f"{recording.path.name} ({recording.intent}) predicted as {replies[0]['text']}"
            else:
                status = "correct" if client.get_events("audio") else "no reply audio"
            parse_ms = next((event["milliseconds"] for event in client.get_events("turn")), None)
            latency_ms = 1000 * (replies[-1]["timestamp"] - speech_end_time) if replies else None
            turns.append(Turn(offset_seconds // 60, status, parse_ms, latency_ms))
    return turns


async def monitor_resources(server: Server, minute_count: int) -> list[tuple[float, float]]:
    """Return the server's resident megabytes at the end of each minute, and its mean core usage in that minute."""
    process, measurements = psutil.Process(server.process.pid), []
    process.cpu_percent()
    for _ in range(minute_count):
        await asyncio.sleep(60)
        measurements.append((process.memory_info().rss / 1e6, process.cpu_percent() / 100))
    return measurements


def format_latencies(turns: list[Turn]) -> list[str]:
    columns = zip(*((turn.parse_ms, turn.latency_ms) for turn in turns if turn.parse_ms and turn.latency_ms))
    return ["{:.0f}; {:.0f}".format(*np.percentile(column, (50, 95))) for column in columns]


async def run_load_test(server: Server, clips: list[LoadedClip], args: argparse.Namespace) -> None:
    start_time = time.monotonic()
    calls = (run_call(server, clips, random.Random(seed), start_time, args) for seed in range(args.calls))
    measurements, *turns_by_call = await asyncio.gather(monitor_resources(server, args.minutes), *calls)
    turns = [turn for call_turns in turns_by_call for turn in call_turns]
    rows = []
    for minute, (megabytes, core_usage) in enumerate(measurements):
        latencies = format_latencies([turn for turn in turns if turn.minute == minute])
        rows.append([str(minute + 1), *latencies, f"{megabytes:.0f}", f"{core_usage:.2f}"])
    header = ["minute", "parse, ms: median; 95th percentile", "reply, ms", "server MB", "server cores"]
    print_table(header, [*rows, ["all", *format_latencies(turns), "", ""]])
    print("\nThe reply is timed from the last sample of speech to its text.")
    print(f"{sum(map(bool, turns_by_call))} of {args.calls} calls were admitted.")
    print(f"{len(turns)} turns of {len(clips)} clips: {dict(Counter(turn.status for turn in turns))}")


def is_confidently_correct(server: Server, recording: Recording, samples: np.ndarray) -> bool:
    # A streamed clip has silence on both sides.
    padded_clip = AudioClip(np.pad(samples, SAMPLE_RATE_HZ // 2))
    parse = server.post_audio("parse", padded_clip.to_bytes()).json()
    return is_parse_correct(recording, parse) and parse["intent"]["confidence"] >= MIN_CONFIDENCE


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("--manifest", default="clean", help="the name of the manifest, without .csv")
    parser.add_argument("--calls", type=int, default=50)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--period", type=int, default=10, help="the seconds from one turn of a call to the next")
    parser.add_argument("--ramp", type=int, default=30, help="the calls start at random within these seconds")
    args = parser.parse_args()
    recordings = read_manifest(args.suite / f"{args.manifest}.csv")
    clips = [(recording, trim_trailing_silence(read_samples(recording.path))) for recording in recordings]
    clips = [clip for clip in clips if len(clip[1]) <= (args.period - REPLY_SECONDS) * SAMPLE_RATE_HZ]
    with serve_model(get_or_train_model(args.suite), {"max_calls": args.calls}) as server:
        clips = [clip for clip in clips if is_confidently_correct(server, *clip)]
        asyncio.run(run_load_test(server, clips, args))


if __name__ == "__main__":
    main()
