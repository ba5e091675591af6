"""Trains a small bank with Polly. Identical synthesized speech gives an identical bank.

Usage: python -m tests.classification.resilience.trainer CACHE_DIRECTORY
"""

import sys

from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example

INTENTS = {
    "lights": ["turn on the lights", "make it brighter", "it is too dark"],
    "music": ["play some music", "put a song on", "start my playlist"],
}
CONFIG = {"method": "nearest", "synthesizer": "polly", "polly_engine": "standard", "voices": ["Joanna", "Brian"]}
UTTERANCES = [(text, voice) for texts in INTENTS.values() for text in texts for voice in CONFIG["voices"]]


def train_bank(cache_directory):
    examples = [Example(text, intent) for intent, texts in INTENTS.items() for text in texts]
    return build_bank(examples, Options.from_config({**CONFIG, "cache_dir": str(cache_directory)}))


if __name__ == "__main__":
    train_bank(sys.argv[1])
