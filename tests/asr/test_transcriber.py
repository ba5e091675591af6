import itertools

import numpy as np
import pytest
from rapidfuzz import fuzz
from rasa.shared.importers.rasa import RasaFileImporter

from rasa_audio_intent import AudioClip
from rasa_audio_intent.asr.transcriber import Transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.augmentation import simulate_telephone_channel
from rasa_audio_intent.audio.noise import generate_colored_noise, generate_hum, mix_noise
from rasa_audio_intent.components.training_data import build_vocabulary
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.vocabulary import Vocabulary

SYLLABLES = [consonant + vowel for consonant in "bdgklmnprstvz" for vowel in ("a", "o")]
SYNTHETIC_TOWNS = [
    "".join(syllables).title() + "ton" for syllables in itertools.islice(itertools.product(SYLLABLES, repeat=3), 9996)
]
TOWNS = ["Kerrowdale", "Brynmoor", "Austin", "Llandudno", *SYNTHETIC_TOWNS]


def build_transcribe_function(vocabulary):
    transcriber = Transcriber(vocabulary, Options.from_config({}))
    return lambda clip: transcriber.transcribe_clip(ClipAnalysis(clip)).text


@pytest.fixture(scope="module")
def transcribe_single_template():
    """All examples follow one template, so the language model penalizes any other word heavily."""
    template_slots = (
        ["i want a", "can i have a"],
        ["small", "medium", "large"],
        ["latte", "mocha", "tea", "chai", "cocoa"],
    )
    extras = [
        f"with {first} and {second}" for first, second in itertools.permutations(["milk", "cream", "sugar", "ice"], 2)
    ]
    examples = tuple(Example(" ".join(words), "order") for words in itertools.product(*template_slots, extras))
    return build_transcribe_function(Vocabulary(examples))


@pytest.fixture(scope="module")
def transcribe_order(suites):
    data = RasaFileImporter(training_data_paths=[str(suites / "orders" / "nlu.yml")]).get_nlu_data()
    return build_transcribe_function(build_vocabulary(data, "en"))


@pytest.fixture(scope="module")
def transcribe_ticket_request():
    examples = (
        Example("a ticket to Austin", "buy", (Entity("town", 12, 18),)),
        Example("I want to go to Austin", "buy", (Entity("town", 16, 22),)),
        Example("two tickets please", "buy"),
    )
    return build_transcribe_function(Vocabulary(examples, (), tuple(("town", town) for town in TOWNS)))


@pytest.mark.parametrize("town", ["Kerrowdale", "Brynmoor"])
def test_value_in_large_lookup_table_keeps_its_spelling(transcribe_ticket_request, synthesize_clip, town):
    assert len(TOWNS) == 10_000
    assert transcribe_ticket_request(synthesize_clip(f"I want to go to {town}.")) == f"I want to go to {town}"


@pytest.mark.parametrize("town", ["Boston", "Manchester", "Australia"])
def test_out_of_vocabulary_word_is_not_replaced_by_entity_value(transcribe_ticket_request, synthesize_clip, town):
    assert transcribe_ticket_request(synthesize_clip(f"I want to go to {town}.")) == f"I want to go to {town}"


def test_unspoken_entity_value_is_not_inserted(transcribe_ticket_request, synthesize_clip):
    assert transcribe_ticket_request(synthesize_clip("I want to go.")) == "I want to go"


def test_long_noisy_sentence_is_not_truncated(transcribe_ticket_request, synthesize_clip):
    samples = synthesize_clip(
        "Please find out whether the last train from the airport still runs on public holidays."
    ).samples
    noisy_samples = simulate_telephone_channel(
        mix_noise(samples, generate_colored_noise(len(samples), np.random.default_rng(0)), 8)
    )
    assert transcribe_ticket_request(AudioClip(noisy_samples)).endswith("holidays")


@pytest.mark.parametrize(
    "text",
    [
        "i left a bag with a laptop and some papers on the table with the flowers and a lamp",
        "my sister has a farm with a pond and a barn and i want to have a party with a band and a bonfire on saturday",
    ],
)
def test_narrow_language_model_does_not_truncate_out_of_domain_sentence(
    transcribe_single_template, synthesize_clip, text
):
    assert fuzz.ratio(transcribe_single_template(synthesize_clip(f"{text}.")), text) > 90


@pytest.mark.parametrize("word", ["yes", "no", "seven"])
def test_short_word_is_not_repeated(transcribe_ticket_request, synthesize_clip, word):
    assert transcribe_ticket_request(synthesize_clip(f"{word}.")).lower() == word


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("generate_noise", [generate_colored_noise, generate_hum])
def test_stationary_noise_yields_empty_transcript(transcribe_ticket_request, generate_noise, seed):
    assert (
        transcribe_ticket_request(
            AudioClip(generate_noise(24_000, np.random.default_rng(seed)).astype(np.float32) / 20)
        )
        == ""
    )


@pytest.mark.parametrize(
    ("clip_path", "expected_suffix"),
    [("clean/023.ogg", "twelve ounce cappuccino with cream and sweetener"), ("noisy/091.ogg", "latte with sugar")],
)
def test_words_after_out_of_vocabulary_span_are_transcribed(suites, transcribe_order, clip_path, expected_suffix):
    assert transcribe_order(AudioClip.from_file(suites / "orders" / clip_path)).endswith(expected_suffix)


def test_second_sentence_after_pause_is_transcribed(suites, transcribe_order):
    clips = [AudioClip.from_file(suites / "orders" / "clean" / name) for name in ("020.ogg", "021.ogg")]
    concatenated_clip = AudioClip(np.concatenate([clip.samples / np.abs(clip.samples).max() / 2 for clip in clips]))
    texts = transcribe_order(concatenated_clip), " ".join(map(transcribe_order, clips))
    # The examples say "a iced coffee". The language model imposes that article less on a second sentence.
    joint_text, separate_text = (text.replace(" an ", " a ") for text in texts)
    assert joint_text == separate_text
