"""Parses clips as a suite's bot does, without Rasa: its regexes and annotated values replace the trained extractor."""

import json
import re
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import yaml

from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.calls.backend import AudioParse, Parse
from rasa_audio_intent.classification.answers import AnswerResolver, ExtractedEntity
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.prediction import NO_SPEECH_REASONS
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache, compute_digest
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.values.inference import infer_formats
from rasa_audio_intent.text.vocabulary import Vocabulary

_ANNOTATION_PATTERN = re.compile(r"\[(.*?)\]\((.*?)\)")


class CachedParser:
    """`cache` does not notice changes of the recognizer or the classifier, so empty it after them."""

    def __init__(self, nlu_path: Path, cache: Cache | None) -> None:
        self._nlu_text, self._cache = nlu_path.read_text(), cache
        blocks = yaml.safe_load(self._nlu_text)["nlu"]
        lines = [(block, line[2:]) for block in blocks for line in block["examples"].splitlines()]
        regexes = [(block["regex"], line) for block, line in lines if "regex" in block]
        examples = tuple(_parse_example(line, block["intent"]) for block, line in lines if "intent" in block)
        vocabulary = Vocabulary(examples)
        self._vocabulary = replace(vocabulary, formats=infer_formats(vocabulary, regexes, "en"))
        self._patterns = regexes + sorted(
            {
                (entity.name, rf"\b{re.escape(example.text[entity.start : entity.end])}\b")
                for example in examples
                for entity in example.entities
                if entity.name not in dict(regexes)
            }
        )

    def parse_clip(self, clip: AudioClip, context: DialogueContext) -> AudioParse:
        def compute_entry() -> bytes:
            return json.dumps(self._compute_parse(clip, context)).encode()

        question = (context.requested_slot, context.prompt)
        key = compute_digest(self._nlu_text, sha256(clip.samples.tobytes()).hexdigest(), question)
        entry = self._cache.get_or_compute("partial-parses", key, compute_entry) if self._cache else compute_entry()
        parse = json.loads(entry)
        return AudioParse(parse, parse["audio"]["rejection"] not in NO_SPEECH_REASONS, latency_ms=0.0)

    @cached_property
    def _models(self) -> tuple[IntentPredictor, AnswerResolver]:
        bank = build_bank(self._vocabulary.examples, Options.from_config({}), self._vocabulary)
        return IntentPredictor(bank), AnswerResolver(bank.vocabulary)

    def _compute_parse(self, clip: AudioClip, context: DialogueContext) -> Parse:
        predictor, resolver = self._models
        prediction = predictor.predict_audio(ClipAnalysis(clip), context)
        transcript = prediction.transcript or Transcript()
        answer = resolver.resolve_answer(prediction, transcript, self._extract_entities(transcript.text), context)
        prediction = answer.prediction
        return {
            "text": transcript.text or prediction.text,
            "intent": {"name": prediction.intent, "confidence": prediction.confidence},
            "entities": answer.entities,
            "audio": {
                "rejection": prediction.rejection,
                "scope": prediction.in_scope_probability,
                "nearest": prediction.nearest,
                "answer": answer.state,
                "withheld": answer.withheld_names,
            },
        }

    def _extract_entities(self, text: str) -> list[ExtractedEntity]:
        return [
            {"entity": name, "value": match[0], "start": match.start(), "end": match.end()}
            for name, pattern in self._patterns
            for match in re.finditer(pattern, text, re.IGNORECASE)
        ]


def _parse_example(text: str, intent: str) -> Example:
    entities = []
    while match := _ANNOTATION_PATTERN.search(text):
        entities.append(Entity(match[2], match.start(), match.start() + len(match[1])))
        text = text[: match.start()] + match[1] + text[match.end() :]
    return Example(text, intent, tuple(entities))
