"""Reads recorded turns with the question that each answers."""

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext

FRAME_SAMPLES = 320
_CLIP_MARGIN_SECONDS = 0.3  # the recordings end this long after the speech
_LEAD_SECONDS, _TAIL_SECONDS = 0.5, 3.0
_SLOTS_BY_PROMPT_PATTERN = {
    r"anything else|help you": None,
    r"\b(?:phone|telephone) number": "phone_number",
    r"address|zip code": "zip_code",
    r"amount|how much": "amount",
    r"what time": "time",
    r"what day": "day",
    r"(?:which|source|destination) account": "account",
    r"which card": "card",
}


@dataclass(frozen=True)
class RecordedTurn:
    path: Path
    text: str
    context: DialogueContext
    expected: str  # the requested slot's value, or else the intent; empty if unlabelled

    def build_stream(self, lead_seconds: float = _LEAD_SECONDS) -> tuple[np.ndarray, float]:
        """Return the clip between line noise at the level of its quietest frames, and the time when speech ends."""
        samples = AudioClip.from_file(self.path, max_seconds=120).samples
        frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
        level, rng = np.percentile(frames.std(axis=1), 5), np.random.default_rng(0)
        lead, tail = (
            rng.normal(0, level, round(seconds * SAMPLE_RATE_HZ)) for seconds in (lead_seconds, _TAIL_SECONDS)
        )
        speech_end_seconds = (len(lead) + len(samples)) / SAMPLE_RATE_HZ - _CLIP_MARGIN_SECONDS
        return np.concatenate([lead, samples, tail], dtype=np.float32), speech_end_seconds


def read_suite_turns(suite: Path, manifest_name: str) -> list[RecordedTurn]:
    turns, contexts = [], _read_contexts(suite)
    for row in _read_rows(suite / f"{manifest_name}.csv"):
        [(slot, expected)] = json.loads(row["entities"]).items() if row.get("entities") else [(None, row["intent"])]
        turns.append(RecordedTurn(suite / row["path"], row.get("text", ""), contexts[slot], expected))
    return turns


def read_material_turns(suites: Path) -> list[RecordedTurn]:
    """Return the turns of `material/calls` that answer a question of the `bank` bot, or an open question."""
    turns, contexts = [], _read_contexts(suites / "bank")
    for row in _read_rows(suites / "material" / "calls.csv"):
        slots = [slot for pattern, slot in _SLOTS_BY_PROMPT_PATTERN.items() if re.search(pattern, row["prompt"])]
        if row["text"] and slots:
            turns.append(RecordedTurn(suites / "material" / row["path"], row["text"], contexts[slots[0]], ""))
    return turns


def _read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def _read_contexts(suite: Path) -> dict[str | None, DialogueContext]:
    """Return the context in which each slot is requested."""
    contexts: dict[str | None, DialogueContext] = {None: EMPTY_CONTEXT}
    domain = yaml.safe_load(path.read_text()) if (path := suite / "domain.yml").exists() else {}
    for name, slot in domain.get("slots", {}).items():
        [mapping] = slot["mappings"]
        contexts[name] = DialogueContext(
            active_form=f"{name}_form",
            requested_slot=name,
            expected_entities=(mapping["entity"],) if "entity" in mapping else (),
            accepts_free_text=mapping["type"] == "from_text",
            excluded_intents=tuple(mapping.get("not_intent", ())),
            prompt=domain["responses"][f"utter_ask_{name}"][0]["text"],
        )
    return contexts
