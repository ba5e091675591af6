"""Streams a suite's clips into live calls, a second apart, and compares the turns with uploads of the same clips.

    python -m benchmarks.call_accuracy SUITES/words [--transport twilio]
    python -m benchmarks.call_accuracy SUITES/assistant --manifest no_speech.csv

A streamed clip is correct if it produces exactly one turn, with the labeled intent and entities.
"""

import asyncio
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.bots import build_argument_parser, get_or_train_model, is_parse_correct, read_samples
from benchmarks.tables import print_table
from rasa_audio_intent import AudioClip
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.training.manifest import Recording, read_manifest
from tests.channels.clients import CLIENT_CLASSES, CallClient
from tests.channels.server import Server, serve_model

CLIPS_PER_CALL = 10
PAUSE_SECONDS = 1.0
# Endpointing counts samples, so the streaming speed hardly affects it.
STREAM_SPEED = 8

Parse = dict[str, Any]


async def collect_turns(client: CallClient, waveforms: list[np.ndarray]) -> list[list[Parse]]:
    """Return the turns that each waveform produced. A DTMF digit after each pause delimits them in the tracker."""
    async with client:
        for samples in waveforms:
            await client.stream_audio(samples)
            await client.stream_silence(PAUSE_SECONDS)
            await client.send_dtmf_digit("#")
        while client.server.get_intents(client.sender).count("key_pressed") < len(waveforms):
            await client.stream_silence(PAUSE_SECONDS)
    turns_by_clip: list[list[Parse]] = [[]]
    for event in client.server.get_events(client.sender, "user"):
        if event["parse_data"]["intent"]["name"] == "key_pressed":
            turns_by_clip.append([])
        else:
            turns_by_clip[-1].append(event["parse_data"])
    return turns_by_clip[:-1]


def stream_clips(server: Server, transport: str, waveforms: list[np.ndarray]) -> list[list[Parse]]:
    turns_by_clip = []
    for start in range(0, len(waveforms), CLIPS_PER_CALL):
        client = CLIENT_CLASSES[transport](server, speed=STREAM_SPEED)
        turns_by_clip += asyncio.run(collect_turns(client, waveforms[start : start + CLIPS_PER_CALL]))
    return turns_by_clip


def format_metrics(recordings: list[Recording], turns_by_clip: list[list[Parse]]) -> list[str]:
    one_turn_percent = 100 * mean(len(turns) == 1 for turns in turns_by_clip)
    correct_percent = 100 * mean(
        len(turns) == 1 and is_parse_correct(recording, turns[0])
        for recording, turns in zip(recordings, turns_by_clip, strict=True)
    )
    accepted_count = sum(parse["intent"]["name"] != FALLBACK_INTENT for turns in turns_by_clip for parse in turns)
    return [str(sum(map(len, turns_by_clip))), f"{one_turn_percent:.1f}", f"{correct_percent:.1f}", str(accepted_count)]


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("--manifest", default="clean.csv")
    parser.add_argument("--transport", choices=CLIENT_CLASSES, action="append", help="default: websocket")
    args = parser.parse_args()
    recordings = read_manifest(args.suite / args.manifest)
    waveforms = [read_samples(recording.path) for recording in recordings]
    with serve_model(get_or_train_model(args.suite)) as server:
        results = {
            "upload": [[server.post_audio("parse", AudioClip(samples).to_bytes()).json()] for samples in waveforms]
        }
        for transport in args.transport or ["websocket"]:
            results[transport] = stream_clips(server, transport, waveforms)
    header = [f"{len(recordings)} clips", "turns", "one turn, %", "correct, %", "accepted intents"]
    print_table(header, ([name, *format_metrics(recordings, turns)] for name, turns in results.items()))


if __name__ == "__main__":
    main()
