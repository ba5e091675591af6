import numpy as np
import pytest

from rasa_audio_intent.audio.resampling import ResamplingBuffer, StreamResampler


@pytest.mark.parametrize("sample_rate_hz", [8000, 16000, 44100])
@pytest.mark.parametrize("seed", range(3))
def test_samples_do_not_depend_on_when_they_are_read(seed, sample_rate_hz):
    rng = np.random.default_rng(seed)
    samples, buffer, blocks = rng.normal(0, 0.1, sample_rate_hz).astype(np.float32), ResamplingBuffer(), []
    for frame in np.split(samples, np.sort(rng.integers(0, len(samples), 40))):
        buffer.append_samples(frame, sample_rate_hz)
        if rng.random() < 0.3:
            blocks.append(buffer.read_samples(int(rng.integers(3000)), block_size=512))
    assert all(len(block) % 512 == 0 for block in blocks)
    actual = np.concatenate([*blocks, buffer.read_samples(len(buffer) + 1)])
    np.testing.assert_allclose(actual, StreamResampler(sample_rate_hz).process_audio(samples), atol=1e-6)
    assert not len(buffer)


def test_unread_samples_keep_their_rate_when_the_rate_changes():
    buffer = ResamplingBuffer()
    for sample_rate_hz in 8000, 48000:
        buffer.append_samples(np.zeros(sample_rate_hz, np.float32), sample_rate_hz)
    assert len(buffer.read_samples(10**6)) == pytest.approx(32000, abs=100)
