"""Synthesize the isolated words that the shipped denoiser trains on. Its read sentences contain none."""

import argparse
import json
import re
from pathlib import Path

import numpy as np

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.runtime.hub import get_model_directory
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.piper import PiperSynthesizer

WORD_COUNT = 900
COMMON_TOKEN_IDS = range(500, 6000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("benchmarks/results/denoiser_words"))
    output_directory = parser.parse_args().output
    output_directory.mkdir(parents=True, exist_ok=True)
    tokens = json.loads((get_model_directory(Options.from_config({}).recognizer) / "vocab.json").read_bytes())
    common_words = [
        token[1:]
        for token, token_id in tokens.items()
        if token_id in COMMON_TOKEN_IDS and re.fullmatch("Ġ[a-z]{3,7}", token)
    ]
    rng = np.random.default_rng(0)
    synthesizer = PiperSynthesizer("en")
    for word in track_progress(rng.choice(sorted(common_words), WORD_COUNT, replace=False), "Synthesizing words"):
        samples = synthesizer.synthesize_speech(
            SynthesisRequest(f"{word}.", rng.choice(synthesizer.voices), rng.uniform(0.7, 1.1))
        )
        (output_directory / f"{word}.ogg").write_bytes(AudioClip(samples).to_bytes("OGG"))


if __name__ == "__main__":
    main()
