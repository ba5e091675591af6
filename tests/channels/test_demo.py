import json
import subprocess
import sys
import tarfile

from example_bot.demo import CALLER_UTTERANCES, CALLER_VOICE
from rasa_audio_intent.tts.piper import DEFAULT_VOICES


def test_demo_completes_conversation_with_voice_absent_from_bank(example_bot_directory, model_path):
    with tarfile.open(model_path) as archive:
        nodes = json.load(archive.extractfile("metadata.json"))["predict_schema"]["nodes"]
    assert not any(node["config"].get("voices") for node in nodes.values())
    assert CALLER_VOICE not in DEFAULT_VOICES["en"]

    demo_output = (example_bot_directory / "demo.txt").read_text()
    assert demo_output.count("Caller:") == len(CALLER_UTTERANCES)
    replies = [line.removeprefix("Bot:").strip() for line in demo_output.splitlines() if line.startswith("Bot:")]
    expected_prefixes = [
        "Welcome",
        "We're open",
        "What size?",
        "What name",
        "One large hot chocolate for Maria",
        "Your hot chocolate will be ready",
        "Sorry",
        "Thanks for calling",
    ]
    assert len(replies) == len(expected_prefixes), demo_output
    assert all(reply.lower().startswith(prefix.lower()) for reply, prefix in zip(replies, expected_prefixes)), (
        demo_output
    )


def test_non_audio_file_is_reported_in_one_line_before_training(example_bot_directory, tmp_path):
    (text_file := tmp_path / "my notes.m4a").write_text("not audio")
    demo = subprocess.run(
        [sys.executable, example_bot_directory / "demo.py", "--audio", text_file], capture_output=True, text=True
    )
    assert demo.returncode == 1
    assert demo.stdout == ""
    [line] = demo.stderr.splitlines()
    assert "my notes.m4a" in line
