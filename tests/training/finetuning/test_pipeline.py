"""`rasa-audio finetune`, from the command to a server."""

import pytest

from rasa_audio_intent.cli import main
from tests import bots
from tests.channels.server import serve_model
from tests.tiny_models import save_encoder, save_text_encoder

WORDS = ("stop", "yellow", "music")
FAST_TRAINING_FLAGS = ["--epochs", "1", "--variations", "1", "--top-layers", "1"]


@pytest.fixture
def command(tmp_path, synthesize_clip):
    """The arguments of a fine-tuning on recordings without transcripts."""
    for word in WORDS:
        (tmp_path / "clips" / word).mkdir(parents=True)
        for voice in ("en_US-john-medium", "en_US-ljspeech-medium"):
            (tmp_path / "clips" / word / f"{voice}.wav").write_bytes(synthesize_clip(f"{word}.", voice).to_bytes())
    paths = {"recordings": "clips", "output": "tuned", "text-encoder": save_text_encoder(tmp_path / "bert")}
    return [
        "finetune",
        *FAST_TRAINING_FLAGS,
        *(argument for name, path in paths.items() for argument in (f"--{name}", str(tmp_path / path))),
    ]


def test_model_with_finetuned_whisper_predicts_intents_over_http(command, tmp_path, synthesize_clip, capsys):
    assert main(command) == 0
    stdout = capsys.readouterr().out
    assert "frozen encoder, nearest" in stdout and "student-contrastive, its own softmax" in stdout
    options = {"encoder": str(tmp_path / "tuned"), "layer": "projected", "method": "nearest"}
    with serve_model(bots.train_model(tmp_path, {word: [word] for word in WORDS}, **options)) as server:
        predicted_intents = [
            server.post_audio("parse", synthesize_clip(f"{word}.").to_bytes()).json()["intent"]["name"]
            for word in WORDS
        ]
    assert predicted_intents == list(WORDS)


@pytest.mark.parametrize("variant", ["audio-only", "teacher", "teacher-contrastive", "student"])
def test_each_other_variant_writes_an_encoder_of_the_hubert_family(command, tmp_path, variant, capsys):
    command += ["--encoder", str(save_encoder("hubert", tmp_path / "hubert")), "--variant", variant]
    assert main(command) == 0
    assert f"{variant}, its own softmax" in capsys.readouterr().out
    assert {"model.safetensors", "head.safetensors"} <= {file.name for file in (tmp_path / "tuned").iterdir()}
    assert main(command) == 2
    assert "already exists" in capsys.readouterr().err


def test_nlu_file_that_rasa_skips_is_rejected_with_the_reason(tmp_path, capsys):
    (tmp_path / "nlu.YML").write_text(bots.format_nlu_yaml({word: [word] for word in WORDS}))
    assert main(["finetune", "--nlu", str(tmp_path / "nlu.YML"), "--output", str(tmp_path / "tuned")]) == 2
    assert "in lower case" in capsys.readouterr().err
