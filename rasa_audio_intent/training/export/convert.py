"""Exports a pretrained model for inference without torch.

Usage: `python -m rasa_audio_intent.training.export.convert FORMAT MODEL_DIRECTORY OUTPUT_DIRECTORY [ARGUMENT]`
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from ctranslate2.converters.transformers import WhisperLoader

from rasa_audio_intent.asr.silence_padding import SILENCE_PREFIX_PATH
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.features import HOP_SAMPLES, MAX_MEL_FRAMES, compute_log_mel
from rasa_audio_intent.encoders.sentence_modules import read_sentence_modules, read_version_1_modules
from rasa_audio_intent.training.export.quantization import export_int8_model
from rasa_audio_intent.training.export.sentence_graph import PooledSentenceEncoder
from rasa_audio_intent.training.export.whisper_graphs import (
    DecoderStep,
    FrameProjection,
    SilencePaddedEncoder,
    UnpaddedEncoder,
)


def _load_whisper(model_directory: Path, encoder_layer_count: int | None = None) -> transformers.WhisperModel:
    """Load Whisper in float32 and evaluation mode. With `encoder_layer_count`, drop the encoder's later layers."""
    whisper = transformers.WhisperModel.from_pretrained(model_directory).float().eval()
    if encoder_layer_count is not None:
        del whisper.encoder.layers[encoder_layer_count:]
    return whisper


def export_cpu_encoder(model_directory: Path, output_directory: Path, layer_count: str) -> None:
    """Export the first `layer_count` layers of Whisper's encoder to ONNX."""
    graph = UnpaddedEncoder(_load_whisper(model_directory, int(layer_count)).encoder)
    export_int8_model(graph, graph.create_example_inputs(), graph.output_names, output_directory / "encoder.onnx")


def export_gpu_encoder(model_directory: Path, output_directory: Path, layer_count: str) -> None:
    """Export the first `layer_count` layers to CTranslate2, with a minimal decoder because the format requires one."""
    whisper = _load_whisper(model_directory, int(layer_count))
    minimal_decoder_config = {"vocab_size": 4, "decoder_layers": 1, "decoder_ffn_dim": 8, "pad_token_id": 0}
    config = type(whisper.config)(**{**whisper.config.to_dict(), **minimal_decoder_config})
    model = transformers.WhisperForConditionalGeneration(config)
    model.model.encoder = whisper.encoder
    model.config.encoder_layers = int(layer_count)
    spec = WhisperLoader().get_model_spec(model)
    spec.register_vocabulary(["<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>", "<|nospeech|>"])
    spec.validate()
    spec.optimize("int8")
    spec.save(str(output_directory))


def export_recognizer(model_directory: Path, output_directory: Path) -> None:
    whisper = _load_whisper(model_directory)
    prefix_samples = AudioClip.from_file(SILENCE_PREFIX_PATH).samples
    padded_samples = np.pad(prefix_samples, (0, MAX_MEL_FRAMES * HOP_SAMPLES - len(prefix_samples)))
    mel = compute_log_mel(padded_samples, whisper.config.num_mel_bins)
    encoder = SilencePaddedEncoder(whisper.encoder, torch.from_numpy(mel))
    projection, decoder_step = FrameProjection(whisper.decoder, encoder.silent_frames), DecoderStep(whisper.decoder)
    for name, graph in {"encoder": encoder, "projection": projection, "step": decoder_step}.items():
        inputs, path = graph.create_example_inputs(), output_directory / f"{name}.onnx"
        export_int8_model(graph, inputs, graph.output_names, path, scales_normalized_inputs=False)
    _write_tokenizer(model_directory, output_directory)


def export_sentence_encoder(model_directory: Path, output_directory: Path, modules_digest: str = "") -> None:
    """`modules_digest` is empty for the pooling of version 1 banks, whose exports have no argument in their key."""
    modules = read_sentence_modules(model_directory) if modules_digest else read_version_1_modules(model_directory)
    model = PooledSentenceEncoder(model_directory, modules)
    export_int8_model(model, {"tokens": (torch.arange(5, 12), [0])}, ["vector"], output_directory / "model.onnx")
    _write_tokenizer(model_directory, output_directory)


def _write_tokenizer(model_directory: Path, output_directory: Path) -> None:
    # Copy an existing file unchanged, because older releases of `tokenizers` cannot read the output of newer ones.
    if (model_directory / "tokenizer.json").exists():
        shutil.copyfile(model_directory / "tokenizer.json", output_directory / "tokenizer.json")
    else:
        transformers.AutoTokenizer.from_pretrained(model_directory).backend_tokenizer.save(
            str(output_directory / "tokenizer.json")
        )


_EXPORTERS: dict[str, Callable[..., None]] = {
    "cpu encoder": export_cpu_encoder,
    "gpu encoder": export_gpu_encoder,
    "fused asr graphs": export_recognizer,
    "sentence encoder": export_sentence_encoder,
}

if __name__ == "__main__":
    export_format, model_path, output_path, *arguments = sys.argv[1:]
    with torch.no_grad():
        _EXPORTERS[export_format](Path(model_path), Path(output_path), *arguments)
