"""Uploads a labeled clip to a server, and scores the result."""

import csv
import re
import time
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.bots import ANSWERS_MANIFEST, REQUEST_INTENT_PREFIX, is_parse_correct
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.training.manifest import Recording
from tests.channels.server import HTTP_SESSION, Server

MIN_CONFIDENCE = 0.9


@dataclass(frozen=True)
class ClipScore:
    is_correct: bool
    is_accepted: bool  # the bot would act on it, or has filled the slot
    is_confident: bool
    latency_ms: float


def score_parse(recording: Recording, row: dict[str, str], parse: dict[str, Any], latency_ms: float) -> ClipScore:
    """`row` is the manifest's, with the optional columns `written` and `alternative_intent`."""
    intent = parse["intent"]
    if row.get("written"):
        # The written form must be a whole value: "$7.05" is not found in "$7.055", nor "C" in "C#".
        pattern = rf"(?<![\w$£€-]){re.escape(row['written'])}(?![\w+#]|\.\d)"
        is_correct = re.search(pattern, parse["text"] or "", re.IGNORECASE) is not None
    else:
        is_correct = is_parse_correct(recording, parse) or intent["name"] == row.get("alternative_intent")
    is_accepted = intent["name"] != FALLBACK_INTENT
    return ClipScore(is_correct, is_accepted, is_accepted and intent["confidence"] >= MIN_CONFIDENCE, latency_ms)


def is_same_value(expected: str, actual: str) -> bool:
    """Letter case, spaces and separators do not count, nor does ":00" or ".00". A decimal point does."""
    normalized_values = (re.sub(r"[:.]00\b|(?!(?<=\d)\.\d)\W", "", value.casefold()) for value in (expected, actual))
    return len(set(normalized_values)) == 1


def score_answer(server: Server, recording: Recording) -> ClipScore:
    if len(recording.entities or ()) != 1:
        raise SystemExit(f"{recording.path} must be labeled with exactly one entity, which is named like its slot.")
    [(slot, expected)], sender = recording.entities, uuid.uuid4().hex
    request = {"sender": sender, "message": f"/{REQUEST_INTENT_PREFIX}{slot}"}
    HTTP_SESSION.post(f"{server.url}/webhooks/rest/webhook", json=request).raise_for_status()
    if server.get_tracker(sender)["slots"].get("requested_slot") != slot:
        raise SystemExit(f"The message {request['message']} must start a form that asks for the slot {slot}.")
    _, latency_ms = _upload_clip(server, f"webhook?sender={sender}", recording)
    values = [event["value"] for event in server.get_events(sender, "slot") if event["name"] == slot and event["value"]]
    return ClipScore(bool(values) and is_same_value(expected, str(values[-1])), bool(values), False, latency_ms)


def score_recording(server: Server, manifest: Path, recording: Recording) -> ClipScore:
    if manifest.stem == ANSWERS_MANIFEST:
        return score_answer(server, recording)
    row = _read_rows(manifest).get(recording.path, {})
    return score_parse(recording, row, *_upload_clip(server, "parse", recording))


@cache
def _read_rows(manifest: Path) -> dict[Path, dict[str, str]]:
    with manifest.open(encoding="utf-8-sig", newline="") as file:
        return {manifest.parent / row.get("path", ""): row for row in csv.DictReader(file)}


def _upload_clip(server: Server, route: str, recording: Recording) -> tuple[Any, float]:
    audio, start_time = recording.path.read_bytes(), time.perf_counter()
    response = server.post_audio(route, audio)
    if not response.ok:
        raise SystemExit(f"{recording.path} was refused with status {response.status_code}: {response.text}")
    return response.json(), 1000 * (time.perf_counter() - start_time)
