"""Builds an `ExampleBank` from a bot's examples."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rasa_audio_intent.classification.acceptance.example_index import ExampleIndex
from rasa_audio_intent.classification.bank import METHOD_ARRAY_PREFIX, ExampleBank
from rasa_audio_intent.classification.methods.registry import get_method
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import compute_file_digest
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.augmenter import Augmenter
from rasa_audio_intent.training.corpus import build_corpus, read_recordings
from rasa_audio_intent.training.manifest import check_intents
from rasa_audio_intent.tts.factory import compute_synthesis_fingerprint

logger = logging.getLogger(__name__)

_MAX_LISTED_EXAMPLES = 20


def build_bank(examples: Sequence[Example], options: Options, vocabulary: Vocabulary | None = None) -> ExampleBank:
    """Train `options.method` on `examples`. `vocabulary` supplies the bot's synonyms and lookup tables."""
    start_time = time.perf_counter()
    vocabulary = replace(vocabulary or Vocabulary(), examples=tuple(examples))
    method = get_method(options)
    model_identities = method.get_model_identities()
    _warn_about_shared_examples(examples, options.language_code)
    recordings = read_recordings(options)
    if examples:
        check_intents(recordings, {example.intent for example in examples})
    corpus = build_corpus(examples, options, method.sampling_policy, recordings, method.load_encoder())
    arrays = {"row_phrases": corpus.example_indices.astype(np.int32)}
    if corpus.encoder:
        arrays["embeddings"] = corpus.embeddings.astype(np.float16)
    parameters = method.train_parameters(corpus, vocabulary)
    arrays |= {METHOD_ARRAY_PREFIX + name: array for name, array in parameters.arrays.items()}
    elapsed_seconds = time.perf_counter() - start_time
    logger.info(f"Built the audio bank of {len(corpus.example_indices)} clips in {elapsed_seconds:.1f} s.")
    return ExampleBank(options, vocabulary, parameters.recorded_examples, model_identities, arrays, corpus.synthesizer)


def _warn_about_shared_examples(examples: Sequence[Example], language_code: str) -> None:
    if shared_examples := ExampleIndex(examples, language_code).list_shared_examples():
        descriptions = [
            f"{' '.join(words)!r} ({', '.join(intents)})" for words, intents in shared_examples[:_MAX_LISTED_EXAMPLES]
        ]
        logger.warning(
            f"Found {len(shared_examples)} examples that are spoken alike in more than one intent: "
            f"{'; '.join(descriptions)}. Each gets the intent whose other examples are most similar. "
            "Remove it from the other intents."
        )


def get_training_inputs(options: Options) -> object:
    """Return a JSON value that covers every input of `build_bank` except the examples and the option values."""
    recordings = [
        (compute_file_digest(recording.path), recording.intent, recording.text)
        for recording in read_recordings(options)
    ]
    model_identities = get_method(options).get_model_identities()
    return [model_identities, Augmenter(options).identity, compute_synthesis_fingerprint(options), recordings]
