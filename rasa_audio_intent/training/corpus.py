"""The training audio of a bank: the synthesized examples and the user's recordings, both augmented."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.encoders.base import TEMPORAL_SEGMENT_COUNT, AudioEncoder
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache, compute_digest, compute_file_digest
from rasa_audio_intent.runtime.concurrency import get_cpu_count, map_in_threads
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import is_command, to_spoken_words
from rasa_audio_intent.text.tts_input import sanitize_tts_text
from rasa_audio_intent.training.augmenter import Augmenter, SourceClip
from rasa_audio_intent.training.manifest import Recording, read_manifest
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.cached_synthesizer import CachedSynthesizer
from rasa_audio_intent.tts.factory import run_with_synthesizer

logger = logging.getLogger(__name__)

_CACHE_NAMESPACE = "embeddings-v2"


@dataclass(frozen=True)
class SamplingPolicy:
    """How many source clips and rows each example gets. The defaults are those of `method: nearest`.

    A text of one or two words is classified by acoustics alone, so it is oversampled: it is synthesized at every
    speed, with its own augmentation count. These limits apply to the written text and only size the corpus.
    `is_command`, which counts spoken words, is the definition of a command.
    """

    max_oversampled_words: int = 2
    max_oversampled_characters: int = 24
    oversampled_augmentation_count: int = 4
    default_augmentation_count: int = 3
    recording_augmentation_count: int = 4
    # Per intent, not counting commands. Each further sentence is synthesized in one voice.
    max_sentences_in_all_voices: float = math.inf
    # Per intent, not counting commands. Further sentences are not synthesized.
    max_sentences: float = math.inf

    def is_oversampled(self, text: str) -> bool:
        return len(text.split()) <= self.max_oversampled_words and len(text) <= self.max_oversampled_characters


@dataclass(frozen=True)
class Corpus:
    """Each source clip contributes `augmentation_count` consecutive rows."""

    examples: tuple[Example, ...]  # includes one per recording, whose text is empty if it is unknown
    source_clips: tuple[SourceClip, ...] = field(repr=False)
    options: Options
    encoder: AudioEncoder | None = field(default=None, repr=False)  # required only for the embeddings
    synthesizer: str | None = None  # the one that was used, which is Piper after a fallback; None without examples

    @cached_property
    def intents(self) -> list[str]:
        return sorted({example.intent for example in self.examples})

    @property
    def recorded_examples(self) -> tuple[Example, ...]:
        return tuple(self.examples[clip.example_index] for clip in self.source_clips if clip.is_recorded)

    @cached_property
    def example_indices(self) -> np.ndarray:
        """Each row's index into `examples`."""
        return np.repeat([clip.example_index for clip in self.source_clips], self._row_counts)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's index into `intents`."""
        return np.searchsorted(self.intents, [example.intent for example in self.examples])[self.example_indices]

    @cached_property
    def speaker_ids(self) -> np.ndarray:
        """Each row's voice, as an integer. Every recording counts as a separate speaker."""
        clip_speaker_ids = np.unique([clip.voice for clip in self.source_clips], return_inverse=True)[1]
        return np.repeat(clip_speaker_ids, self._row_counts)

    def generate_waveforms(self) -> Iterator[np.ndarray]:
        """Yield each row's samples, preprocessed as a clip is at inference."""
        return (samples for clip in self.source_clips for samples in self._augmenter.generate_rows(clip))

    @cached_property
    def embeddings(self) -> np.ndarray:
        """Shape (rows, dimension)."""
        return self._pooled_embeddings[:, 0].astype(np.float32)

    def get_segment_embeddings(self, row_indices: np.ndarray) -> np.ndarray:
        """Return shape (len(row_indices), TEMPORAL_SEGMENT_COUNT, dimension)."""
        return self._pooled_embeddings[row_indices, 1:].astype(np.float32)

    @cached_property
    def _pooled_embeddings(self) -> np.ndarray:
        """Shape (rows, 1 + TEMPORAL_SEGMENT_COUNT, dimension). Only cache misses are encoded."""
        encoder, cache = self.encoder, Cache(self.options.cache_dir)
        if encoder is None:
            raise ValueError("The corpus has no embeddings, because `build_corpus` was called with encoder=None.")
        keys = {
            clip: compute_digest(clip.key, clip.augmentation_count, self._augmenter.identity, encoder.identity)
            for clip in self.source_clips
        }
        entries = {key: entry for key in keys.values() if (entry := cache.get_entry(_CACHE_NAMESPACE, key))}

        def encode_clip(clip: SourceClip) -> None:
            rows = np.stack([encoder.compute_embedding(samples) for samples in self._augmenter.generate_rows(clip)])
            entries[keys[clip]] = rows.astype(np.float16).tobytes()
            cache.put_entry(_CACHE_NAMESPACE, keys[clip], entries[keys[clip]])

        uncached_clips = list({key: clip for clip, key in keys.items() if key not in entries}.values())
        # With threads, the augmentation of one clip overlaps with the encoding of another.
        map_in_threads(encode_clip, uncached_clips, "Encoding examples", get_cpu_count())
        cache_hit_count = len(entries) - len(uncached_clips)
        logger.info(f"Encoded {len(uncached_clips)} utterances; the other {cache_hit_count} were cached.")
        rows = np.frombuffer(b"".join(entries[keys[clip]] for clip in self.source_clips), np.float16)
        return rows.reshape(len(self.example_indices), 1 + TEMPORAL_SEGMENT_COUNT, -1)

    @property
    def _row_counts(self) -> list[int]:
        return [clip.augmentation_count for clip in self.source_clips]

    @cached_property
    def _augmenter(self) -> Augmenter:
        return Augmenter(self.options)


def read_recordings(options: Options) -> list[Recording]:
    return read_manifest(options.recordings) if options.recordings else []


def build_corpus(
    examples: Sequence[Example],
    options: Options,
    policy: SamplingPolicy,
    recordings: Sequence[Recording] = (),
    encoder: AudioEncoder | None = None,
) -> Corpus:
    """Synthesize `examples` and append `recordings`. An example that can't be synthesized is logged and gets no row."""
    recorded_examples = [Example(recording.text, recording.intent) for recording in recordings]
    recorded_clips = [
        _create_recorded_clip(example_index, recording, policy)
        for example_index, recording in enumerate(recordings, len(examples))
    ]
    synthesized_clips: list[SourceClip] = []
    synthesizer = None
    if examples:
        synthesizer, synthesized_clips = run_with_synthesizer(
            options, lambda cached: (cached.synthesizer.name, _synthesize_clips(examples, options, policy, cached))
        )
    if not synthesized_clips and not recordings:
        raise AudioIntentError("There are no intent examples that can be synthesized. Add some to the bot's NLU data.")
    return Corpus((*examples, *recorded_examples), (*synthesized_clips, *recorded_clips), options, encoder, synthesizer)


def _synthesize_clips(
    examples: Sequence[Example], options: Options, policy: SamplingPolicy, cached_synthesizer: CachedSynthesizer
) -> list[SourceClip]:
    """Adding an example never adds a clip to another example, so the next training synthesizes only the new one."""
    synthesizer = cached_synthesizer.synthesizer
    planned_clips: list[tuple[int, SynthesisRequest, int]] = []
    sentence_counts: Counter[str] = Counter()
    omitted_indices = set()
    for example_index, example in enumerate(examples):
        if not (text := sanitize_tts_text(example.text)):
            continue
        if policy.is_oversampled(text):
            augmentation_count, speeds = policy.oversampled_augmentation_count, synthesizer.speeds
        else:
            augmentation_count, speeds = policy.default_augmentation_count, synthesizer.speeds[:1]
        voices = synthesizer.voices
        if not is_command(to_spoken_words(example.text, options.language_code)):
            sentence_counts[example.intent] += 1
            if sentence_counts[example.intent] > policy.max_sentences:
                omitted_indices.add(example_index)
                continue
            if sentence_counts[example.intent] > policy.max_sentences_in_all_voices:
                voices = (voices[int(compute_digest(text), 16) % len(voices)],)
        planned_clips += [
            (example_index, SynthesisRequest(text, voice, speed), augmentation_count)
            for voice in voices
            for speed in speeds
        ]
    cached_synthesizer.fill_cache([request for _, request, _ in planned_clips])
    clips = [
        SourceClip(
            example_index,
            request.voice,
            cached_synthesizer.get_cache_key(request),
            augmentation_count,
            partial(cached_synthesizer.synthesize_speech, request),
        )
        for example_index, request, augmentation_count in planned_clips
        if cached_synthesizer.synthesize_speech(request).any()
    ]
    handled_indices = omitted_indices | {clip.example_index for clip in clips}
    if skipped_texts := [example.text for index, example in enumerate(examples) if index not in handled_indices]:
        text_list = ", ".join(map(repr, skipped_texts[:10]))
        logger.warning(f"Skipped {len(skipped_texts)} examples that can't be synthesized: {text_list}.")
    return clips


def _create_recorded_clip(example_index: int, recording: Recording, policy: SamplingPolicy) -> SourceClip:
    def read_samples() -> np.ndarray:
        return AudioClip.from_file(recording.path).samples

    if extract_speech(read_samples()).is_silent:
        raise AudioIntentError(f"The recording {recording.path} is silent. Record it again, or remove it.")
    key = compute_file_digest(recording.path)
    return SourceClip(example_index, key, key, policy.recording_augmentation_count, read_samples, is_recorded=True)
