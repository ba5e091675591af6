"""Write one artifact of each stored format with release 0.1.0, and record the results that 0.1.0 gets from them.

This script imports the modules of commit 04d808b, so it runs against a checkout of that commit, not against this tree:

    git worktree add CHECKOUT 04d808b && cd CHECKOUT && make setup
    PYTHONPATH=. .venv/bin/python PATH/TO/make_fixtures.py OUTPUT_DIRECTORY LARGE_OUTPUT_DIRECTORY

OUTPUT_DIRECTORY is committed as `fixtures/`. LARGE_OUTPUT_DIRECTORY receives what is too large to commit: a full-size
denoiser and the fine-tuning checkpoint. Piper is stochastic, so each run writes other bytes. Never regenerate the
fixtures to make a test pass: they represent the files that users already have.
"""

import argparse
import json
import os
import shutil
import tempfile
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from unittest import mock

# Set before boto3 and Rasa are imported. The endpoint is replaced by the fake Polly server's loopback URL.
os.environ.update(
    RASA_TELEMETRY_ENABLED="false",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)

# isort: off
import numpy as np
import safetensors
import torch
from rasa_audio_intent import AudioClip, cli
from rasa_audio_intent.audio.pcm import to_pcm_bytes
from rasa_audio_intent.audio.speech import find_speech
from rasa_audio_intent.cache import digest
from rasa_audio_intent.cli.models import load_bank, read_files
from rasa_audio_intent.denoise import network, training
from rasa_audio_intent.denoise.denoiser import Denoiser
from rasa_audio_intent.denoise.recipe import Recipe as DenoiserRecipe
from rasa_audio_intent.encoders import open_encoder
from rasa_audio_intent.encoders.conversion import Model
from rasa_audio_intent.encoders.sentences import SentenceEncoder
from rasa_audio_intent.intent.bank import Bank
from rasa_audio_intent.intent.examples import Example
from rasa_audio_intent.intent.hearing import Hearing
from rasa_audio_intent.intent.listener import Listener
from rasa_audio_intent.intent.training import train_bank
from rasa_audio_intent.learning import finetuning, tcn_training
from rasa_audio_intent.learning.recipe import Recipe as FinetuningRecipe
from rasa_audio_intent.options import Options
from rasa_audio_intent.synthesis import Utterance, synthesis_fingerprint, with_speaker
from tests import bots
from tests.learning.tiny_models import save_encoder, save_text_encoder
from tests.synthesis import fake_polly
# isort: on

VOICES = ("en_US-john-medium", "en_US-ljspeech-medium")
CLIP_TEXTS = {"affirm": "yes", "deny": "no", "order": "can i have a large coffee please"}
NLU_EXAMPLES = {
    "affirm": ["yes"],
    "deny": ["no"],
    "order": ["can i have a [large](size) coffee please", "i would like a [small](size) tea"],
}
NLU_TABLES = [("synonym", "large", ["big"]), ("lookup", "size", ["medium"])]


def write_clips():
    """Synthesize each text in each voice, and list the clips in `manifest.csv`."""
    Path("clips").mkdir()
    rows = ["path,intent,text"]
    for intent, text in CLIP_TEXTS.items():
        for voice in VOICES:
            request = Utterance(f"{text}.", voice)
            samples = with_speaker(Options(), lambda synthesizer, request=request: synthesizer.say(request))
            path = Path("clips", f"{intent}-{voice.split('-')[1]}.flac")
            path.write_bytes(AudioClip(samples).to_bytes("FLAC"))
            rows.append(f"{path},{intent},{text}")
    Path("manifest.csv").write_text("\n".join(rows) + "\n")


def load_clips():
    return {path.name: AudioClip.from_file(path) for path in sorted(Path("clips").iterdir())}


def write_rasa_model(temporary_directory):
    """Write a Rasa model with a `fused` bank, a copy of its `vocabulary.json`, and its JSON report."""
    pipeline = [{"name": bots.TRANSCRIBER}, {"name": bots.CLASSIFIER}]
    shutil.copy(bots.train(temporary_directory, bots.nlu_file(NLU_EXAMPLES, NLU_TABLES), pipeline), "model.tar.gz")
    [content] = read_files(Path("model.tar.gz"), lambda path: path.name == "vocabulary.json").values()
    Path("vocabulary.json").write_bytes(content)
    assert cli.main(["evaluate", "model.tar.gz", "manifest.csv", "--out", str(temporary_directory)]) == 0
    shutil.copy(temporary_directory / "audio_report.json", ".")


def write_banks():
    """Write a bank for each method; the `fused` one is in the Rasa model. Return their predictions for the clips."""
    fused_bank, predictions = load_bank(Path("model.tar.gz")), {}
    # Three epochs are enough to make the TCN's output depend on its input.
    tcn_training._SCHEDULE = replace(tcn_training._SCHEDULE, epochs=3)
    for method in ("fused", "nearest", "linear", "tcn", "svm", "forest"):
        bank, directory = fused_bank, Path("banks", method)
        if method != "fused":
            directory.mkdir(parents=True)
            options = Options.from_config({"method": method, "voices": VOICES[0]})
            train_bank(fused_bank.examples, options, fused_bank.vocabulary).save(directory)
            bank = Bank.load(directory)
        predictor = Listener(bank)
        results = {name: predictor.understand(Hearing(clip)) for name, clip in load_clips().items()}
        predictions[method] = {
            name: {"intent": result.intent, "text": result.text, "probabilities": dict(result.ranking)}
            for name, result in results.items()
        }
    return predictions


def write_finetuned_encoder(large_output_directory):
    """Write the encoder, its last checkpoint and their cache entries. Return embeddings and the checkpoint's layout."""
    save_encoder("hubert", Path("base_encoder"))
    save_text_encoder(Path("text_encoder"))
    options = Options.from_config({"encoder": "base_encoder", "recordings": "manifest.csv", "cache_dir": "cache"})
    config = FinetuningRecipe("teacher-contrastive", top_layers=1, text_encoder="text_encoder", variations=1, epochs=1)
    publish_encoder = finetuning._publish

    def keep_checkpoint_and_publish(encoder, student, work_directory, output_directory):
        shutil.copy(work_directory / f"{config.variant}.checkpoint", large_output_directory)
        publish_encoder(encoder, student, work_directory, output_directory)

    with mock.patch.object(finetuning, "_publish", keep_checkpoint_and_publish):
        finetuning.finetune([], options, config, Path("finetuned_encoder"))
    samples = find_speech(load_clips()["affirm-john.flac"].samples).samples
    embeddings = {}
    for layer in ("pooled", "projected", "relu"):
        encoder = open_encoder(Options(encoder="finetuned_encoder", layer=layer, cache_dir="cache"))
        embeddings[layer] = {"identity": encoder.identity, "embedding": encoder.embed(samples)[0].tolist()}
    with safetensors.safe_open(large_output_directory / f"{config.variant}.checkpoint", "numpy") as file:
        shapes = {key: str(file.get_slice(key).get_shape()) for key in sorted(file.keys())}
        checkpoint = {"metadata": file.metadata(), "shapes": shapes}
    return {"config": asdict(config), "layers": embeddings, "checkpoint": checkpoint}


class NarrowWaveformNet(network.WaveformNet):
    """The `waveform` network with few channels, so that its ONNX file is small."""

    def __init__(self):
        super().__init__()
        self.blocks = network.UNet(1, [4, 8, 8], down_kernel=15, up_kernel=5)
        self.last = torch.nn.Conv1d(5, 1, 1)


def write_denoisers(temporary_directory, large_output_directory):
    """Write a narrow and a full-size denoiser. Return the narrow one's identity and the full-size tensor layouts."""
    (noise_directory := Path("noise")).mkdir()
    noise = np.random.default_rng(0).normal(0, 0.1, 8_000).astype(np.float32)
    (noise_directory / "white.wav").write_bytes(AudioClip(noise).to_bytes())
    config = DenoiserRecipe(loss="mse", epochs=1, steps=2, batch_size=2)
    train_denoiser = partial(training.train_denoiser, [Path("clips")], [noise_directory])
    train_denoiser(large_output_directory / "denoiser", config)
    with mock.patch.dict(network.NETWORKS, waveform=NarrowWaveformNet):
        train_denoiser(temporary_directory / "denoiser", replace(config, network="waveform"))
    shutil.copytree(temporary_directory / "denoiser", "denoiser")
    samples = load_clips()["affirm-john.flac"].samples
    np.save("denoiser/output.npy", Denoiser("denoiser").enhance(samples))
    np.save(large_output_directory / "output.npy", Denoiser(large_output_directory / "denoiser").enhance(samples))
    layouts = {
        name: [f"{key} {list(tensor.shape)}" for key, tensor in network_class().state_dict().items()]
        for name, network_class in network.NETWORKS.items()
    }
    return {"identity": Denoiser("denoiser").identity, "layouts": layouts}


def write_cache_entries():
    """Fill the namespaces that fine-tuning does not. Return the keys and values that the tests compare."""
    config = {"method": "nearest", "encoder": "base_encoder", "voices": VOICES[0], "cache_dir": "cache"}
    train_bank([Example("yes", "affirm"), Example("no, not that one", "deny")], Options.from_config(config))
    SentenceEncoder(Model.find("text_encoder", "cache")).embed_examples(["yes"])

    polly_options = Options.from_config({"synthesizer": "polly", "polly_fallback": False, "cache_dir": "cache"})
    pcm = to_pcm_bytes(load_clips()["affirm-john.flac"].samples)
    with fake_polly.running_polly() as server, mock.patch.object(fake_polly, "speech_of", return_value=pcm):
        os.environ.update(AWS_ENDPOINT_URL=server.url, AWS_ENDPOINT_URL_POLLY=server.url)
        polly_voices = with_speaker(polly_options, lambda synthesizer: synthesizer.synthesizer.voices)
        with_speaker(polly_options, lambda synthesizer: synthesizer.say(Utterance("yes", polly_voices[0])))
    polly_marker = synthesis_fingerprint(polly_options)

    # A key in identities-v1 depends on the file's path and ctime, so the test stores this entry under a new key.
    identity = Model.find("text_encoder", "cache").identity
    entries = [path for path in Path("cache/identities-v1").glob("*/*") if identity.encode() in path.read_bytes()]
    shutil.copy(entries[0], "identity_entry")
    for path in ("cache/identities-v1", "cache/locks"):
        shutil.rmtree(path)
    for path in Path("cache").rglob("*.lock"):
        path.unlink()

    # The default models' exports have hundreds of MB, so only their keys are recorded.
    defaults = Options.from_config({})
    exports = [
        (defaults.recognizer, "recognizer", ()),
        (defaults.encoder, "cpu encoder", (6,)),
        (defaults.sentence_encoder, "sentence encoder", ()),
    ]
    export_keys = []
    for name, export_format, arguments in exports:
        model = Model.find(name, None)
        key = model.converted(export_format, *arguments).name
        assert key == digest(model.identity, export_format, arguments)
        export_keys.append({"model": name, "format": export_format, "arguments": arguments, "key": key})
    return {"polly_voices": polly_voices, "polly_marker": polly_marker, "identity": identity, "exports": export_keys}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("large_output_directory", type=Path)
    arguments = parser.parse_args()
    large_output_directory = arguments.large_output_directory.resolve()
    large_output_directory.mkdir(parents=True)
    arguments.output_directory.mkdir(parents=True)
    # Options and reports store paths as they are provided, so all of them are relative to the output directory.
    os.chdir(arguments.output_directory)
    write_clips()
    with tempfile.TemporaryDirectory() as temporary_directory:
        expected = {"finetuning": write_finetuned_encoder(large_output_directory), "cache": write_cache_entries()}
        expected["denoiser"] = write_denoisers(Path(temporary_directory), large_output_directory)
        write_rasa_model(Path(temporary_directory))
        expected["predictions"] = write_banks()
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
