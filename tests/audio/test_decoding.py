import io
import random

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes
from rasa_audio_intent.errors import AudioError
from tests.audio.files import FORMAT_ENCODERS, encode_with_ffmpeg, encode_with_soundfile, generate_chord


def compute_spectrum(samples):
    middle = samples[len(samples) // 2 - 4000 :][:8000]
    return np.abs(np.fft.rfft(middle * np.hanning(8000)))


@pytest.mark.parametrize("format_name", FORMAT_ENCODERS)
def test_every_format_decodes_to_same_signal_regardless_of_filename(format_name, tmp_path):
    (file := tmp_path / "misnamed.m3u8").write_bytes(FORMAT_ENCODERS[format_name](generate_chord()))
    clip = AudioClip.from_file(file)
    assert clip.samples.dtype == np.float32
    assert clip.seconds == pytest.approx(1, abs=0.08)
    assert np.corrcoef(compute_spectrum(clip.samples), compute_spectrum(generate_chord()))[0, 1] > 0.9
    assert clip.samples.std() == pytest.approx(generate_chord().std(), rel=0.3)
    assert abs(clip.samples.mean()) < 0.01


def test_flac_rejected_by_libsndfile_is_fully_decoded(suites):
    assert len(AudioClip.from_file(suites / "awkward.flac").samples) == 53_440


def test_channels_in_opposite_phase_do_not_cancel():
    pcm = to_pcm_bytes(np.stack([generate_chord(), -generate_chord()], axis=1))
    np.testing.assert_allclose(AudioClip.from_pcm(pcm, channels=2).samples, generate_chord(), atol=1e-4)


def test_floats_on_integer_scale_are_normalized():
    clip = AudioClip.from_bytes(encode_with_soundfile(generate_chord() * 32768, subtype="FLOAT"))
    np.testing.assert_allclose(clip.samples, generate_chord() / np.abs(generate_chord()).max(), atol=1e-4)


def test_concatenated_files_may_change_rate_and_channels():
    concatenated_data = encode_with_ffmpeg(generate_chord(), "adts", "aac", 16_000) + encode_with_ffmpeg(
        generate_chord(), "adts", "aac", 16_000, 2
    )
    assert AudioClip.from_bytes(concatenated_data).seconds == pytest.approx(2, abs=0.2)


def encode_video(has_audio):
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as output:
        video_stream = output.add_stream("mpeg4", rate=5, width=16, height=16)
        if has_audio:
            audio_stream = output.add_stream("aac", rate=16_000, layout="mono")
            frame = av.AudioFrame.from_ndarray(generate_chord()[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = 16_000, 0
            output.mux([*audio_stream.encode(frame), *audio_stream.encode(None)])
        output.mux([*video_stream.encode(av.VideoFrame(16, 16, "yuv420p")), *video_stream.encode(None)])
    return file.getvalue()


def test_audio_track_of_video_is_decoded():
    assert AudioClip.from_bytes(encode_video(has_audio=True)).seconds == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>502 Bad Gateway</html>", "not audio"),
        (random.Random(0).randbytes(5000), "not audio"),
        (encode_with_soundfile(generate_chord())[:30], "damaged"),
        (encode_with_soundfile(generate_chord(0)), "no samples"),
        (encode_with_soundfile(generate_chord() * np.nan, 8_000, subtype="FLOAT"), "not finite"),
        (encode_with_ffmpeg(generate_chord(), "ipod", "aac")[:3000], "damaged"),
        (encode_with_soundfile(generate_chord(), file_format="FLAC")[:-3000], "truncated"),
        (encode_with_ffmpeg(generate_chord(), "matroska", "ac3"), r"codec \(ac3\)"),
        (encode_video(has_audio=False), "no audio track"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_rejected_with_cause(data, cause):
    with pytest.raises(AudioError, match=cause):
        AudioClip.from_bytes(data)


@pytest.mark.parametrize("format_name", ["wav PCM_16", "wav PCM_24", "mp3", "live webm", "ogg opus"])
def test_truncated_stream_returns_available_samples(format_name):
    data = FORMAT_ENCODERS[format_name](generate_chord(4))
    assert 1.5 < AudioClip.from_bytes(data[: len(data) * 3 // 5 + 1]).seconds < 2.6


def test_file_error_names_path(tmp_path):
    with pytest.raises(AudioError, match=r"nothing\.wav: No such file"):
        AudioClip.from_file(tmp_path / "nothing.wav")
    (tmp_path / "notes.wav").write_text("words")
    with pytest.raises(AudioError, match=r"notes\.wav: The data"):
        AudioClip.from_file(tmp_path / "notes.wav")


@pytest.mark.parametrize("format_name", FORMAT_ENCODERS)
def test_mutated_files_return_valid_audio_or_raise_audio_error(format_name):
    rng = random.Random(format_name)
    original_data = FORMAT_ENCODERS[format_name](generate_chord(0.3))
    for _ in range(25):
        data = bytearray(original_data[: rng.choice([None, None, rng.randrange(1, len(original_data))])])
        for _ in range(rng.choice([1, 3, 30])):
            data[rng.randrange(min(len(data), rng.choice([64, 700, len(data)])))] = rng.choice([0, 255, 127, 9])
        try:
            clip = AudioClip.from_bytes(bytes(data))
        except AudioError:
            continue
        assert 0 < clip.seconds <= 30.2
        assert np.abs(clip.samples).max() <= 1


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(-32768, 32767), min_size=1))
def test_16_bit_samples_round_trip_through_pcm_and_wav(values):
    pcm = np.array(values, "<i2").tobytes()
    assert to_pcm_bytes(AudioClip.from_pcm(pcm).samples) == pcm
    file = io.BytesIO()
    soundfile.write(file, np.array(values, np.int16), 16_000, format="WAV")
    assert to_pcm_bytes(AudioClip.from_bytes(file.getvalue()).samples) == pcm


@pytest.mark.parametrize("encoding", ["mulaw", "alaw"])
def test_g711_encodings_round_trip_within_tolerance(encoding):
    np.testing.assert_allclose(
        from_pcm_bytes(to_pcm_bytes(generate_chord(), encoding), encoding), generate_chord(), atol=0.02
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": b"123"}, "integer number"),
        ({"data": b""}, "no samples"),
        ({"data": b"12", "encoding": "ulaw"}, "mulaw"),
    ],
)
def test_invalid_pcm_is_rejected_with_cause(arguments, cause):
    with pytest.raises(AudioError, match=cause):
        AudioClip.from_pcm(**arguments)


@pytest.mark.parametrize(("subtype", "gain", "dc_offset"), [("PCM_16", 1, 0.1), ("PCM_U8", 0.05, 0)])
def test_opposite_phase_is_detected_despite_dc_offset_and_quantization(subtype, gain, dc_offset):
    chord, file = gain * generate_chord(), io.BytesIO()
    soundfile.write(file, np.stack([chord, -chord], axis=1) + dc_offset, 16_000, format="WAV", subtype=subtype)
    assert AudioClip.from_bytes(file.getvalue()).samples.std() == pytest.approx(chord.std(), rel=0.1)


@pytest.mark.parametrize("codec", ["wmav1", "wmav2"])
def test_wma_is_decoded(codec):
    chord = generate_chord()
    samples = AudioClip.from_bytes(encode_with_ffmpeg(chord, "asf", codec, 44_100, bit_rate=128_000)).samples
    assert len(samples) == pytest.approx(len(chord), rel=0.1)
    assert samples.std() == pytest.approx(chord.std(), rel=0.1)
