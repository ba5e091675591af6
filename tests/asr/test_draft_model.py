from concurrent.futures import ThreadPoolExecutor

import pytest

from rasa_audio_intent.asr.draft_model import DraftModel
from rasa_audio_intent.asr.transcriber import Transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary

ORDER_TEXT = "can i have a large cappuccino with milk"


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(Vocabulary((Example(ORDER_TEXT, "order"),)), Options.from_config({}))


def generate_draft_texts(recognizer, examples, *prefixes):
    paths = DraftModel(recognizer, examples).generate_draft_paths(
        [recognizer.encode_text(prefix) for prefix in prefixes]
    )
    return [recognizer.decode_tokens(tokens) for tokens in paths]


def test_draft_completes_word_and_continues_like_examples(recognizer):
    assert generate_draft_texts(recognizer, [ORDER_TEXT] * 30, " A large ca")[-1] == " A large cappuccino with milk."
    assert generate_draft_texts(recognizer, [ORDER_TEXT] * 2, " A large ca")[-1] == " A large cappuccino"


def test_lagging_path_is_extended_with_suffix_of_leading_path(recognizer):
    assert generate_draft_texts(recognizer, [], " Well that is", " Well, that") == [" Well that is", " Well, that is"]


def test_no_draft_repeats_a_comma_or_digits_or_ends_a_sentence_after_a_comma(recognizer):
    assert generate_draft_texts(recognizer, [], " Oh no, that", " Oh, no,")[-1] == " Oh, no, that"
    assert generate_draft_texts(recognizer, [], " 279-421-") == [" 279-421-"]
    assert generate_draft_texts(recognizer, ["nope"] * 30, " Nope") == [" Nope", " Nope."]
    assert generate_draft_texts(recognizer, ["nope"] * 30, " Nope,") == [" Nope,"]


def test_draft_length_is_bounded_for_repetitive_examples(recognizer):
    assert max(map(len, generate_draft_texts(recognizer, ["no " * 200], " no no"))) < 60


def test_time_suffix_is_drafted_after_a_numeral_only(recognizer):
    assert generate_draft_texts(recognizer, [], " At 10.30 a") == [" At 10.30 a.m."]
    assert generate_draft_texts(recognizer, [], " I want a") == [" I want a"]


def test_drafts_reduce_decoder_passes_without_changing_transcript(
    transcriber, synthesize_clip, decoder_passes, monkeypatch
):
    clip = synthesize_clip(ORDER_TEXT)
    text_with_drafts, pass_count_with_drafts = transcriber.transcribe_clip(ClipAnalysis(clip)).text, len(decoder_passes)
    monkeypatch.setattr(DraftModel, "generate_draft_paths", lambda _, paths: paths)
    decoder_passes.clear()
    assert transcriber.transcribe_clip(ClipAnalysis(clip)).text == text_with_drafts == ORDER_TEXT
    assert pass_count_with_drafts < len(decoder_passes)


def test_concurrent_and_sequential_transcription_return_same_hypotheses(transcriber, synthesize_clip):
    clips = [synthesize_clip(text) for text in (ORDER_TEXT, "what time do you close", "two tickets please")] * 2
    with ThreadPoolExecutor(3) as pool:
        concurrent_transcripts = list(pool.map(lambda clip: transcriber.transcribe_clip(ClipAnalysis(clip)), clips))
    assert [transcript.hypotheses for transcript in concurrent_transcripts] == [
        transcriber.transcribe_clip(ClipAnalysis(clip)).hypotheses for clip in clips
    ]
