"""Models with random weights and a few narrow layers, saved in the format of the pretrained ones."""

import torch
import transformers

_WAVEFORM_CONFIG = {
    "hidden_size": 32,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "conv_dim": (16,) * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
    "initializer_range": 0.1,
}
_LARGE_CONFIG = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
_WHISPER_CONFIG = {
    "d_model": 64,
    "encoder_layers": 3,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 8,
    "init_std": 0.1,
}
ENCODERS = {
    "hubert": ("HubertModel", _WAVEFORM_CONFIG),
    "hubert-large": ("HubertModel", _WAVEFORM_CONFIG | _LARGE_CONFIG),
    "wav2vec2": ("Wav2Vec2ForCTC", _WAVEFORM_CONFIG),
    "wavlm": ("WavLMModel", _WAVEFORM_CONFIG),
    "wavlm-large": ("WavLMModel", _WAVEFORM_CONFIG | _LARGE_CONFIG),
    "whisper": ("WhisperForConditionalGeneration", _WHISPER_CONFIG),
}


def save_encoder(architecture, directory):
    class_name, config = ENCODERS[architecture]
    return _save_model(getattr(transformers, class_name), config, directory)


def save_text_encoder(directory):
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    config = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    _save_model(transformers.BertModel, config | {"vocab_size": len(tokens)}, directory)
    (directory / "vocab.txt").write_text("\n".join(tokens))
    return directory


def _save_model(model_class, config, directory):
    torch.manual_seed(0)
    model_class(model_class.config_class(**config)).save_pretrained(directory)
    return directory
