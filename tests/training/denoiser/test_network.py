import numpy as np
import pytest
import torch

from rasa_audio_intent.audio.denoiser import CONTEXT_SAMPLES, HOP_SAMPLES, STRIDE_SAMPLES
from rasa_audio_intent.runtime.onnx_model import create_onnx_session
from rasa_audio_intent.training.denoiser.network import NETWORKS, Filterbank
from rasa_audio_intent.training.export.torch_onnx import export_to_onnx
from rasa_audio_intent.training.loop import build_seeded_model


def generate_noise(stride_count):
    return torch.from_numpy(np.random.default_rng(0).standard_normal((1, stride_count * STRIDE_SAMPLES), np.float32))


def test_filterbank_reconstructs_its_input():
    filterbank, samples = Filterbank(), generate_noise(2)
    assert torch.allclose(
        filterbank.synthesize_samples(filterbank.analyze_samples(samples))[:, HOP_SAMPLES:],
        samples[:, HOP_SAMPLES:],
        atol=1e-3,
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_no_output_depends_on_input_beyond_the_context(name):
    samples = generate_noise(2 * CONTEXT_SAMPLES // STRIDE_SAMPLES + 3).double().requires_grad_()
    start = CONTEXT_SAMPLES + STRIDE_SAMPLES
    build_seeded_model(NETWORKS[name], 0).double().eval()(samples)[0, start : start + STRIDE_SAMPLES].sum().backward()
    receptive_field = np.flatnonzero(samples.grad[0])
    assert start - CONTEXT_SAMPLES <= receptive_field[0] < start
    assert receptive_field[-1] < start + STRIDE_SAMPLES + CONTEXT_SAMPLES


@pytest.mark.parametrize("name", NETWORKS)
def test_the_8_bit_export_agrees_with_torch_at_other_lengths(name):
    network = build_seeded_model(NETWORKS[name], 0)
    # A forward pass in training mode updates the batch norm statistics, which gives each block a distinct bias.
    network(generate_noise(20))
    network.eval()
    model = export_to_onnx(network, torch.zeros(1, STRIDE_SAMPLES), {}, [generate_noise(20).numpy()])
    assert len(model) <= 5_000_000 and b"QLinearConv" in model
    for samples in map(generate_noise, (1, 7)):
        onnx_output = create_onnx_session(model).run(None, {"input": samples.numpy()})[0]
        assert np.allclose(onnx_output, network(samples).detach(), atol=5e-3)
