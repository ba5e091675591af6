"""Generates small synthetic suites with the layout of the public ones, so that every benchmark runs without a download.

One Piper voice, which no bank uses, speaks every clip. The figures show regressions; they do not predict real callers.
"""

import argparse
import csv
import json
import random
import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml
from num2words import num2words

from benchmarks.bots import ANSWERS_MANIFEST, REQUEST_INTENT_PREFIX
from benchmarks.suites import SYNTHETIC_SUITES_DIRECTORY, read_examples
from rasa_audio_intent.audio.augmentation import simulate_telephone_channel
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.noise import generate_random_noise, mix_noise
from rasa_audio_intent.evaluation.held_out import DEFAULT_TEST_VOICES
from rasa_audio_intent.runtime.cache import Cache, write_atomically
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.cached_synthesizer import CachedSynthesizer
from rasa_audio_intent.tts.piper import PiperSynthesizer
from tests.bots import format_nlu_yaml

VOICE = DEFAULT_TEST_VOICES["piper", "en"]
NOISY_SNR_DB = 5
_PADDING_SAMPLES = round(0.3 * SAMPLE_RATE_HZ)
_DIGIT_WORDS = [num2words(digit) for digit in range(10)]
_COMMAND_WORDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
_MENU = {
    "size": ["small", "medium", "large"],
    "drink": ["latte", "mocha", "americano", "cappuccino", "iced coffee"],
    "milk": ["oat milk", "soy milk", "whole milk", "cream"],
}
_ORDER_TEMPLATES = [
    "can I get a {size} {drink}",
    "I'd like a {drink} with {milk}",
    "make me a {size} {drink} with some {milk}",
    "one {drink} please",
]


@dataclass(frozen=True)
class Utterance:
    text: str
    intent: str
    entities: dict[str, str] = field(default_factory=dict)
    speed: float = 1.0


@dataclass(frozen=True)
class Suite:
    examples_by_intent: dict[str, list[str]]
    utterances_by_manifest: dict[str, list[Utterance]]
    regexes: dict[str, str] = field(default_factory=dict)
    questions_by_slot: dict[str, str] = field(default_factory=dict)


def build_command_suite(words: Sequence[str], speeds: Sequence[float]) -> Suite:
    utterances = [Utterance(f"{word}.", word, speed=speed) for word in words for speed in speeds]
    return Suite({word: [word, f"{word} please"] for word in words}, {"clean": utterances})


def build_assistant_suite() -> Suite:
    texts_by_intent = defaultdict(list)
    for example in read_examples(Path(__file__).with_name("finetune_sentences.yml")):
        texts_by_intent[example.intent].append(example.text)
    intents, other_intents = list(texts_by_intent)[:48:4], list(texts_by_intent)[-6:]
    utterances = [Utterance(text, intent) for intent in intents for text in texts_by_intent[intent][-2:]]
    utterances += [Utterance(texts_by_intent[intent][0], FALLBACK_INTENT) for intent in other_intents]
    return Suite({intent: texts_by_intent[intent][:-2] for intent in intents}, {"clean": utterances})


def build_orders_suite(rng: random.Random) -> Suite:
    orders = {}
    while len(orders) < 60:
        template = rng.choice(_ORDER_TEMPLATES)
        entities = {name: rng.choice(values) for name, values in _MENU.items() if f"{{{name}}}" in template}
        annotated_text = template.format(**{name: f"[{value}]({name})" for name, value in entities.items()})
        orders[annotated_text] = Utterance(template.format(**entities), "order", entities)
    examples = {"order": list(orders)[15:], "goodbye": ["goodbye", "that's all", "see you later"]}
    return Suite(examples, {"clean": list(orders.values())[:15]})


def build_forms_suite(rng: random.Random) -> Suite:
    def generate_answer(slot: str) -> tuple[str, str]:
        """Return the written form and the spoken form of a random value."""
        digits = "".join(rng.choices(string.digits, k=7))
        if slot == "amount":
            amount = rng.randrange(11, 999)
            return f"${amount}", f"{num2words(amount)} dollars"
        value = digits[:5] if slot == "zip_code" else f"{rng.randrange(2, 10)}{digits[:2]}-555-01{digits[2:4]}"
        groups = (" ".join(_DIGIT_WORDS[int(digit)] for digit in group) for group in value.split("-"))
        return value, ", ".join(groups)

    questions = {"phone_number": "What is your phone number?", "zip_code": "Your zip code?", "amount": "How much?"}
    templates = 2 * ["[{}]({})", "it's [{}]({})"]
    examples = [template.format(generate_answer(slot)[0], slot) for slot in questions for template in templates]
    answers = [(slot, *generate_answer(slot)) for slot in questions for _ in range(5)]
    return Suite(
        {"inform": examples, "human": ["agent", "let me talk to a person", "operator"]},
        {ANSWERS_MANIFEST: [Utterance(f"{text}.", "inform", {slot: value}) for slot, value, text in answers]},
        {"phone_number": r"\d{3}-\d{3}-\d{4}", "zip_code": r"\b\d{5}\b", "amount": r"\$\d+"},
        questions,
    )


def write_suite(directory: Path, suite: Suite, synthesizer: CachedSynthesizer, rng: np.random.Generator) -> None:
    regex_blocks = [("regex", name, [pattern]) for name, pattern in suite.regexes.items()]
    write_atomically(directory / "nlu.yml", format_nlu_yaml(suite.examples_by_intent, regex_blocks).encode())
    if suite.questions_by_slot:
        _write_forms(directory, suite)
    for name, ordered_utterances in suite.utterances_by_manifest.items():
        # Benchmarks take a manifest's first rows as a random sample.
        utterances = [ordered_utterances[index] for index in rng.permutation(len(ordered_utterances))]
        requests = [SynthesisRequest(utterance.text, VOICE, utterance.speed) for utterance in utterances]
        synthesizer.fill_cache(requests)
        clips = [np.pad(synthesizer.synthesize_speech(request), _PADDING_SAMPLES) for request in requests]
        _write_manifest(directory, name, utterances, clips)
        if name == "clean":
            mixtures = (mix_noise(clip, generate_random_noise(len(clip), rng, clips), NOISY_SNR_DB) for clip in clips)
            _write_manifest(directory, "noisy", utterances, list(map(simulate_telephone_channel, mixtures)))


def write_noise(directory: Path, manifest_name: str, rng: np.random.Generator) -> None:
    clips = [0.05 * generate_random_noise(3 * SAMPLE_RATE_HZ, rng) for _ in range(10)]
    _write_manifest(directory, manifest_name, len(clips) * [Utterance("", FALLBACK_INTENT)], clips)


def _write_manifest(directory: Path, name: str, utterances: Sequence[Utterance], clips: Sequence[np.ndarray]) -> None:
    rows = [["path", "intent", "text", "entities"]]
    for index, (utterance, samples) in enumerate(zip(utterances, clips, strict=True)):
        rows.append([f"{name}/{index:03}.flac", utterance.intent, utterance.text, json.dumps(utterance.entities)])
        write_atomically(directory / rows[-1][0], AudioClip(samples).to_bytes("FLAC"))
    with (directory / f"{name}.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def _write_forms(directory: Path, suite: Suite) -> None:
    """Write one form for each slot, which its request intent starts."""
    slots = suite.questions_by_slot
    domain = {
        "intents": [*suite.examples_by_intent, *(REQUEST_INTENT_PREFIX + slot for slot in slots)],
        "entities": list(slots),
        "slots": {
            slot: {
                "type": "text",
                "influence_conversation": False,
                "mappings": [{"type": "from_entity", "entity": slot}],
            }
            for slot in slots
        },
        "forms": {f"{slot}_form": {"required_slots": [slot]} for slot in slots},
        "responses": {f"utter_ask_{slot}": [{"text": question}] for slot, question in slots.items()},
    }
    rules = [
        {
            "rule": slot,
            "steps": [
                {"intent": REQUEST_INTENT_PREFIX + slot},
                {"action": f"{slot}_form"},
                {"active_loop": f"{slot}_form"},
            ],
        }
        for slot in slots
    ]
    for name, content in ("domain.yml", domain), ("rules.yml", {"rules": rules}):
        (directory / name).write_text(yaml.safe_dump({"version": "3.1", **content}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=SYNTHETIC_SUITES_DIRECTORY, metavar="DIR")
    output_directory = parser.parse_args().output
    synthesizer = CachedSynthesizer(PiperSynthesizer("en", (VOICE,), is_deterministic=True), Cache())
    text_rng, audio_rng, assistant_suite = random.Random(0), np.random.default_rng(0), build_assistant_suite()
    suites = {
        # The speeds differ, because `methods` trains on the clips of one suite and tests on the other.
        "digits": build_command_suite(_DIGIT_WORDS, (1.0, 0.8)),
        "words": build_command_suite(_DIGIT_WORDS + _COMMAND_WORDS, (0.9, 1.15)),
        "assistant": assistant_suite,
        "orders": build_orders_suite(text_rng),
        "forms": build_forms_suite(text_rng),
    }
    for name, suite in suites.items():
        write_suite(output_directory / name, suite, synthesizer, audio_rng)
    write_noise(output_directory / "assistant", "no_speech", audio_rng)
    # The training material of the denoiser and of `constants`.
    sentences = [Utterance(texts[0], FALLBACK_INTENT) for texts in assistant_suite.examples_by_intent.values()]
    write_suite(output_directory / "material", Suite({}, {"speech": sentences}), synthesizer, audio_rng)
    write_noise(output_directory / "material", "noise", audio_rng)
    print(f"Wrote {', '.join(suites)} and material to {output_directory}.")


if __name__ == "__main__":
    main()
