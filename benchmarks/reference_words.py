"""Write reference_words.safetensors, from Piper's default voices and the words of the training calls."""

import argparse
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from benchmarks.call_clips import ClipGenerator, get_material_directory, group_short_segments, read_call_segments
from benchmarks.suites import add_suites_argument
from rasa_audio_intent.asr.recognizer import WhisperRecognizer, load_recognizer
from rasa_audio_intent.audio.denoiser import DEFAULT_MIX_BACK, Denoiser
from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.classification.methods.reference_words import ReferenceWords
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.hub import get_model_directory
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.phonemes import convert_to_phonemes
from rasa_audio_intent.text.spoken_form import to_spoken_words
from rasa_audio_intent.training.corpus import SamplingPolicy, build_corpus

# Both vocabularies are ordered by frequency. Whisper's also has word fragments, which the sentence model's marks.
FREQUENT_TOKEN_COUNT = 8000
MIN_WORD_LENGTH, MAX_WORD_LENGTH = 2, 5
# Common in speech, but not in the text that the vocabularies come from.
INTERJECTIONS = "um uh hmm oh ah huh hey hi hello bye okay yeah yep nope wow oops sorry please thanks pardon"
CLIPS_PER_WORD = 8
RESIDUAL_AXIS_COUNT = 48
SAMPLING_POLICY = SamplingPolicy(max_oversampled_words=0, default_augmentation_count=2)


def list_common_words(recognizer: WhisperRecognizer, options: Options) -> list[str]:
    """Return one word for each pronunciation."""
    tokenizer = Tokenizer.from_file(str(get_model_directory(options.sentence_encoder, True) / "tokenizer.json"))
    whole_words = {word for word, token in tokenizer.get_vocab().items() if token < FREQUENT_TOKEN_COUNT}
    texts = (recognizer.decode_tokens((token,)) for token in range(FREQUENT_TOKEN_COUNT))
    words = [
        *to_spoken_words(" ".join(map(str, range(21))), "en"),
        *INTERJECTIONS.split(),
        *(
            word
            for text in texts
            if (word := text[1:]) in whole_words and text[0] == " " and word.isalpha()
            if MIN_WORD_LENGTH <= len(word) <= MAX_WORD_LENGTH
        ),
    ]
    phonemes = convert_to_phonemes(words, "en")
    return sorted({phonemes[word]: word for word in reversed(words)}.values())


def compute_residual_axes(
    data_directory: Path, recognizer: WhisperRecognizer, embeddings_by_word: dict[str, np.ndarray]
) -> np.ndarray:
    """Each recorded word counts three times: clean, in noise, and denoised."""
    generator, denoiser, residuals = ClipGenerator(data_directory), Denoiser(mix_back=DEFAULT_MIX_BACK), []
    for word, segments in group_short_segments(list(read_call_segments(data_directory))).items():
        for segment in segments[:CLIPS_PER_WORD] if word in embeddings_by_word else ():
            clean, noisy = (generator.generate_speech_clip(segment, is_noisy).samples for is_noisy in (False, True))
            for samples in clean, noisy, denoiser.enhance_audio(noisy):
                embedding = recognizer.compute_embedding(extract_speech(samples).samples)
                residuals += list(embedding[1:] - embeddings_by_word[word])
    _, deviations, axes = np.linalg.svd(np.array(residuals) / len(residuals) ** 0.5, full_matrices=False)
    return (deviations[:, None] * axes)[:RESIDUAL_AXIS_COUNT].astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suites_argument(parser)
    data_directory = get_material_directory(parser)
    options = Options.from_config({})
    recognizer = load_recognizer(options)
    words = list_common_words(recognizer, options)
    corpus = build_corpus([Example(word, word) for word in words], options, SAMPLING_POLICY, encoder=recognizer)
    embeddings = np.stack(
        [corpus.get_segment_embeddings(np.flatnonzero(corpus.labels == label)).mean(0) for label in range(len(words))]
    )
    residual_axes = compute_residual_axes(data_directory, recognizer, dict(zip(words, embeddings)))
    ReferenceWords(words, embeddings, residual_axes).save(recognizer.identity)


if __name__ == "__main__":
    main()
