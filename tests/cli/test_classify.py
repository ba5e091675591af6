import json

from rasa_audio_intent.cli import main


def test_json_output_has_one_line_per_file_and_continues_after_an_invalid_file(model, audio_directory, capsys):
    (audio_directory / "notes.wav").write_text("not audio")
    paths = [str(audio_directory / name) for name in ("notes.wav", "order.wav", "silence.wav")]
    assert main(["classify", "--json", str(model), *paths]) == 2
    invalid, order, silence = results = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [result["path"] for result in results] == paths
    assert "not audio" in invalid["error"]
    assert order["intent"]["name"] == order["audio"]["nearest"][0]["intent"] == "order"
    assert [(entity["entity"], entity["value"]) for entity in order["entities"]] == [("drink", "coffee")]
    assert (silence["intent"]["name"], silence["audio"]["rejection"]) == ("nlu_fallback", "silence")


def test_text_output_has_full_intent_transcript_and_nearest_examples(model, audio_directory, capsys):
    assert main(["classify", str(model.parent), str(audio_directory / "hours.wav")]) == 0
    path, *lines = capsys.readouterr().out.splitlines()
    rows = {line[:12].strip(): line[12:] for line in lines}
    assert path == str(audio_directory / "hours.wav")
    assert rows["intent"].startswith("faq/hours (")
    assert "opening hours" in rows["text"]
    assert rows["nearest"].endswith("what are your opening hours  (faq/hours)")
