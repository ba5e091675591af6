import io
import socket
import subprocess
import sys

import av
import numpy as np
import pytest

import rasa_audio_intent
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.errors import AudioError, AudioLimitError
from tests.audio.files import encode_with_ffmpeg, encode_with_soundfile, generate_chord

# The resource limits are set after the imports, so that they apply to the decoding only.
RESOURCE_LIMITED_DECODE_SCRIPT = """
import resource, sys, time, psutil
from rasa_audio_intent import AudioClip, AudioError
max_bytes, max_seconds = psutil.Process().memory_info().vms + (200 << 20), int(time.process_time()) + 15
resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
resource.setrlimit(resource.RLIMIT_CPU, (max_seconds, max_seconds))
for path in sys.argv[1:]:
    try:
        print(AudioClip.from_file(path).seconds)
    except AudioError as error:
        print(type(error).__name__)
"""


def encode_repeated_silence(codec, sample_rate, layout, packet_count, frames_per_packet=1, **options):
    """Encode a Matroska file that repeats one silent frame."""
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as output:
        stream = output.add_stream(codec, rate=sample_rate, layout=layout, options=options)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 1 << 19), np.int16), format="s16", layout=layout)
        silence.sample_rate, silence.pts = sample_rate, 0
        template_packet = stream.encode(silence)[-1]
        for index in range(packet_count):
            packet = av.Packet(bytes(template_packet) * frames_per_packet)
            packet.stream, packet.time_base = stream, template_packet.time_base
            packet.pts = packet.dts = index * template_packet.duration
            output.mux(packet)
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
def test_small_files_that_decode_to_hours_are_rejected_within_resource_limits(tmp_path):
    large_frame_options = {"frame_size": "64000"}
    files = {
        "45 hours": encode_repeated_silence("flac", 8_000, "mono", 20_000, **large_frame_options),
        "2 hours at the maximum sample rate and channel count": encode_repeated_silence(
            "flac", 192_000, "7.1", 20_000, **large_frame_options
        ),
        "45 hours in one packet": encode_repeated_silence("flac", 8_000, "mono", 1, 20_000, **large_frame_options),
        "3 hours in one lossy packet": encode_repeated_silence("aac", 8_000, "mono", 1, 90_000),
        "tiny frames": encode_repeated_silence("flac", 192_000, "mono", 70_000, frame_size="16"),
        "maximum allowed duration": encode_repeated_silence("flac", 192_000, "7.1", 90, **large_frame_options),
    }
    for name, data in files.items():
        assert len(data) < 2 << 20
        (tmp_path / name).write_bytes(data)
    command = [sys.executable, "-c", RESOURCE_LIMITED_DECODE_SCRIPT, *files]
    results = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    assert results == [*["AudioLimitError"] * 5, "30.0"]


def test_package_exports_audio_limit_error():
    assert "AudioLimitError" in rasa_audio_intent.__all__
    with pytest.raises(rasa_audio_intent.AudioLimitError):
        AudioClip.from_pcm(bytes(2), sample_rate=1_000)


def test_max_duration_is_accepted_and_longer_audio_is_rejected():
    assert AudioClip.from_bytes(encode_with_ffmpeg(generate_chord(30), "ipod", "aac", 16_000)).seconds == pytest.approx(
        30, abs=0.1
    )
    with pytest.raises(AudioLimitError, match="longer than 30 seconds"):
        AudioClip.from_bytes(encode_with_soundfile(generate_chord(31)))
    with pytest.raises(AudioLimitError, match="longer than 30 seconds"):
        AudioClip.from_pcm(bytes(31 * 8_000), 8_000, encoding="mulaw")
    assert AudioClip.from_bytes(encode_with_soundfile(generate_chord(31)), max_seconds=float("inf")).seconds == 31


@pytest.mark.parametrize(
    ("sample_rate", "channel_count", "cause"),
    [(1_000, 1, "1000 Hz"), (384_000, 1, "384000 Hz"), (16_000, 9, "9 channels")],
)
def test_sample_rate_or_channel_count_out_of_range_is_rejected(sample_rate, channel_count, cause):
    with pytest.raises(AudioLimitError, match=cause):
        AudioClip.from_bytes(encode_with_soundfile(generate_chord(0.1), sample_rate, channel_count))
    with pytest.raises(AudioLimitError, match=cause):
        AudioClip.from_pcm(bytes(18), sample_rate, channel_count)


@pytest.mark.parametrize(
    ("name", "playlist"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile {}\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlist_opens_no_other_file_or_url(name, playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.aac").write_bytes(encode_with_ffmpeg(generate_chord(), "adts", "aac"))
    (tmp_path / name).write_text(playlist.format("other.aac"))
    with av.open(name) as unrestricted_container:
        assert next(unrestricted_container.decode(audio=0)).samples
    with pytest.raises(AudioError, match="not audio"):
        AudioClip.from_file(name)

    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(AudioError, match="not audio"):
            AudioClip.from_bytes(playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}/other.aac").encode())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
