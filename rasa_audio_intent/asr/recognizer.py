"""Whisper ASR on ONNX Runtime. CTranslate2 can neither attend to precomputed silence nor score a token tree."""

import re
import unicodedata
from dataclasses import replace
from functools import cached_property, lru_cache
from weakref import WeakValueDictionary

import numpy as np
from tokenizers import Tokenizer

from rasa_audio_intent.asr.frame_pooling import select_frame_stride
from rasa_audio_intent.asr.language_model import list_number_words
from rasa_audio_intent.asr.path_context import PathContexts
from rasa_audio_intent.asr.silence_padding import compute_attention_bias
from rasa_audio_intent.asr.speech_encoder import EncodedSpeech, SpeechEncoder
from rasa_audio_intent.asr.token_tree import PARTIAL_CHARACTER, Tokens, TokenTree
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import compute_digest
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.runtime.onnx_model import OnnxModel

_ENGLISH_ONLY_VOCABULARY_SIZE = 51864
# Whisper's names for the languages that ISO 639 names otherwise.
_WHISPER_LANGUAGE_CODES = {"nb": "no", "jv": "jw", "fil": "tl", "iw": "he", "cmn": "zh"}
_IDEOGRAPHIC_SENTENCE_ENDS = ("。", "？", "！")
# These characters start a caption, such as "[Music]", which Whisper emits instead of a transcript.
_CAPTION_PATTERN = re.compile(r"[][(){}<>*♪♫\"“”_|~^\\]")
_UNPOOLED_KEY = "is unpooled"

_loaded_recognizers: "WeakValueDictionary[tuple[object, ...], WhisperRecognizer]" = WeakValueDictionary()


def find_recognizer(options: Options) -> PretrainedModel:
    model = PretrainedModel.from_name(options.recognizer, options.cache_dir)
    if model.config.get("model_type") != "whisper":
        raise ModelError(f"The recognizer must be a Whisper model, and {model.name} is not one.")
    model = PretrainedModel.from_name(options.recognizer, options.cache_dir, needs_tokenizer=True)
    if model.config["vocab_size"] == _ENGLISH_ONLY_VOCABULARY_SIZE and options.language_code != "en":
        raise OptionError(
            f"The recognizer {model.name} supports only English, but the language is {options.language!r}. "
            "Remove `recognizer`, or set it to a multilingual model such as openai/whisper-base."
        )
    return model


def load_recognizer(options: Options) -> "WhisperRecognizer":
    model = find_recognizer(options)
    key = (model.identity, model.directory, model.cache.directory, options.language_code)
    return _loaded_recognizers.get(key) or _loaded_recognizers.setdefault(
        key, WhisperRecognizer(model, options.language_code)
    )


def can_continue_word(character: str) -> bool:
    """Return whether `character` is a letter, a combining mark such as a Hindi vowel sign, or a partial character."""
    return unicodedata.category(character)[0] in "LM" or character == PARTIAL_CHARACTER


def to_decoder_sentence(text: str) -> str:
    """Return `text` with Whisper's leading space, capitalization and final period."""
    return f" {text[:1].upper()}{text[1:].rstrip('.?!')}.".replace(" i ", " I ").replace(" i'", " I'")


class WhisperRecognizer(AudioEncoder):
    """Also an `AudioEncoder`, so that one encoder pass serves both transcription and the nearest-neighbor search."""

    def __init__(self, model: PretrainedModel, language_code: str) -> None:
        config = model.config
        super().__init__(model, None, config["encoder_layers"], config["encoder_layers"])
        self.identity = compute_digest(self.identity, "recognizer")
        self._export_directory = model.get_export_directory("fused asr graphs")
        self._tokenizer = Tokenizer.from_file(str(self._export_directory / "tokenizer.json"))
        self._language_code = _WHISPER_LANGUAGE_CODES.get(language_code, language_code)
        self._prompt = self._build_prompt(self._language_code)
        self.end_token: int = self._get_special_token("endoftext")
        # Its name differs by model, but its id always precedes that of <|notimestamps|>.
        self.no_speech_token = self._prompt[-1] - 1
        self.encode_text = lru_cache(1 << 14)(self._encode_text)
        self.decode_token = lru_cache(None)(self._decode_token)
        self._path_contexts = PathContexts(self.decode_token, list_number_words(language_code))

    def encode_samples(self, samples: np.ndarray) -> EncodedSpeech:
        """Encode `samples` at the full frame rate."""
        return self._encoder.encode_speech(samples)

    def encode_frames(self, samples: np.ndarray) -> np.ndarray:
        return self.encode_samples(samples).frames

    def get_frames(self, analysis: ClipAnalysis) -> np.ndarray:
        speech = self.get_encoded_speech(analysis)
        return np.repeat(speech.frames, speech.stride, axis=0)

    def get_encoded_speech(self, analysis: ClipAnalysis) -> EncodedSpeech:
        """In a call, it reuses the frames that `keep_frames` has kept of an earlier clip of the utterance."""

        def encode_clip() -> EncodedSpeech:
            samples, cache = analysis.speech.samples, analysis.clip.utterance_cache
            is_unpooled = analysis.get_result(_UNPOOLED_KEY) or _UNPOOLED_KEY in (cache or {})
            stride = 1 if is_unpooled else select_frame_stride(samples)
            speech = self._encoder.encode_speech(samples, stride, (cache or {}).get(self))
            # The encoder's cache is large, and only a call has a later clip that needs it.
            return replace(speech, cache={}) if cache is None else speech

        return analysis.get_or_compute(self, encode_clip)

    def disable_pooling(self, analysis: ClipAnalysis) -> None:
        """Encode the clip again at the full frame rate, and likewise the later clips of its utterance."""
        analysis.get_or_compute(_UNPOOLED_KEY, lambda: True)
        if (cache := analysis.clip.utterance_cache) is not None:
            cache[_UNPOOLED_KEY] = True
        for key in self, ("tree", self):
            analysis.discard_result(key)

    def keep_frames(self, analysis: ClipAnalysis) -> None:
        if (cache := analysis.clip.utterance_cache) is not None:
            cache[self] = self.get_encoded_speech(analysis)

    def create_token_tree(self, speech: EncodedSpeech, previous_tokens: Tokens = ()) -> TokenTree:
        """Return an empty token tree for `speech`, which continues `previous_tokens`."""
        prefix = (self._get_special_token("startofprev"), *previous_tokens) if previous_tokens else ()
        projection, decoder_step = self._decoder
        audio_cache = dict(zip(projection.output_names, projection.run({"frames": speech.frames})))
        bias = compute_attention_bias(speech.frame_count, speech.stride)
        # Like pooling, shared nodes lose evidence that a command or a sentence in noise needs.
        get_context_key = self._path_contexts.get_context_key if speech.stride > 1 else None
        return TokenTree(decoder_step, audio_cache, bias, prefix + self._prompt, get_context_key)

    def get_token_tree(self, analysis: ClipAnalysis) -> TokenTree:
        """Return the token tree of the speech in `analysis`. All decoding and scoring of the clip shares it."""
        return analysis.get_or_compute(
            ("tree", self), lambda: self.create_token_tree(self.get_encoded_speech(analysis))
        )

    @cached_property
    def _encoder(self) -> SpeechEncoder:
        return SpeechEncoder(self._export_directory / "encoder.onnx", self.model.config)

    @cached_property
    def _decoder(self) -> tuple[OnnxModel, OnnxModel]:
        return OnnxModel(self._export_directory / "projection.onnx"), OnnxModel(self._export_directory / "step.onnx")

    def decode_tokens(self, tokens: Tokens) -> str:
        return self._tokenizer.decode(tokens)

    def get_unfinished_tokens(self, tokens: Tokens) -> Tokens:
        """Return `tokens` if their text has a partial character, which the text alone does not identify."""
        has_partial_token = any(PARTIAL_CHARACTER in (self.decode_token(token) or "") for token in tokens)
        return tokens if has_partial_token and PARTIAL_CHARACTER in self.decode_tokens(tokens) else ()

    @cached_property
    def sentence_end_tokens(self) -> list[int]:
        """The end token and the tokens of sentence-final punctuation."""
        marks = (".", "?", "!", "...", *(_IDEOGRAPHIC_SENTENCE_ENDS if self._language_code in ("zh", "ja") else ()))
        # The first token of a longer encoding is a partial character, which other characters share.
        return [self.end_token, *(tokens[0] for tokens in map(self.encode_text, marks) if len(tokens) == 1)]

    def _encode_text(self, text: str) -> Tokens:
        # A literal "<|endoftext|>" in `text` must not be encoded as the special token.
        return tuple(self._tokenizer.encode(text.replace("<|", "< |"), add_special_tokens=False).ids)

    def _decode_token(self, token: int) -> str | None:
        """Return the text of `token`, or None for a special token or a caption token."""
        text = self.decode_tokens((token,))
        return None if token >= self.end_token or _CAPTION_PATTERN.search(text) else text

    def _get_special_token(self, name: str) -> int:
        return self._tokenizer.token_to_id(f"<|{name}|>")

    def _build_prompt(self, language_code: str) -> Tokens:
        task_names = []
        if self.model.config["vocab_size"] != _ENGLISH_ONLY_VOCABULARY_SIZE:
            if self._get_special_token(language_code) is None:
                raise OptionError(
                    f"{self.model.name} does not support the language {language_code!r}. Try `method: nearest`."
                )
            task_names = [language_code, "transcribe"]
        return tuple(map(self._get_special_token, ["startoftranscript", *task_names, "notimestamps"]))
