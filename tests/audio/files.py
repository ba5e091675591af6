"""Encodes test audio in the formats that recorders produce."""

import io

import av
import numpy as np
import soundfile

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, resample_audio

LAYOUT_BY_CHANNEL_COUNT = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}


def generate_chord(duration_seconds=1.0):
    times_seconds = np.arange(round(duration_seconds * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    return sum(0.2 * np.sin(2 * np.pi * frequency_hz * times_seconds) for frequency_hz in (310, 740, 1530)).astype(
        np.float32
    )


def encode_with_soundfile(samples, sample_rate=SAMPLE_RATE_HZ, channel_count=1, file_format="WAV", subtype=None):
    file = io.BytesIO()
    channel_samples = np.tile(resample_audio(samples, SAMPLE_RATE_HZ, sample_rate)[:, None], channel_count)
    soundfile.write(file, channel_samples, sample_rate, format=file_format, subtype=subtype)
    return file.getvalue()


def encode_with_ffmpeg(samples, container, codec, sample_rate=48_000, channel_count=1, bit_rate=None, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=sample_rate, layout=LAYOUT_BY_CHANNEL_COUNT[channel_count])
        if bit_rate:
            stream.bit_rate = bit_rate
        channel_samples = np.repeat(resample_audio(samples, SAMPLE_RATE_HZ, sample_rate), channel_count)[None]
        frame = av.AudioFrame.from_ndarray(channel_samples, format="flt", layout=LAYOUT_BY_CHANNEL_COUNT[channel_count])
        frame.sample_rate, frame.pts = sample_rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def replace_wav_lengths(wav, length):
    data_length_offset = wav.index(b"data") + 4
    length_field = length.to_bytes(4, "little")
    return wav[:4] + length_field + wav[8:data_length_offset] + length_field + wav[data_length_offset + 4 :]


FORMAT_ENCODERS = {
    **{
        f"wav {subtype}": lambda samples, subtype=subtype: encode_with_soundfile(samples, 22_050, subtype=subtype)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    },
    **{
        f"phone wav {subtype}": lambda samples, subtype=subtype: encode_with_soundfile(samples, 8_000, subtype=subtype)
        for subtype in ("ULAW", "ALAW", "GSM610", "IMA_ADPCM")
    },
    "streamed wav, length 0": lambda samples: replace_wav_lengths(encode_with_soundfile(samples), 0),
    "streamed wav, length -1": lambda samples: replace_wav_lengths(encode_with_soundfile(samples), 0xFFFFFFFF),
    "streamed wav, length 2 GB": lambda samples: replace_wav_lengths(encode_with_soundfile(samples), 0x7FFFF000),
    "wav 192 kHz, 8 channels": lambda samples: encode_with_soundfile(samples, 192_000, 8),
    "flac 44.1 kHz stereo": lambda samples: encode_with_soundfile(samples, 44_100, 2, "FLAC", "PCM_24"),
    "ogg vorbis, 8 channels": lambda samples: encode_with_soundfile(samples, 32_000, 8, "OGG"),
    "ogg opus": lambda samples: encode_with_ffmpeg(samples, "ogg", "libopus"),
    "aiff": lambda samples: encode_with_soundfile(samples, 11_025, 2, "AIFF"),
    "mp3": lambda samples: encode_with_ffmpeg(samples, "mp3", "libmp3lame", 44_100, 2),
    "mp3 with a tag after it": lambda samples: (
        encode_with_ffmpeg(samples, "mp3", "libmp3lame") + b"APETAGEX" + bytes(600)
    ),
    "m4a": lambda samples: encode_with_ffmpeg(samples, "ipod", "aac", 44_100),
    "m4a lossless": lambda samples: encode_with_ffmpeg(samples, "ipod", "alac", 44_100, 2),
    "fragmented mp4": lambda samples: encode_with_ffmpeg(samples, "mp4", "aac", movflags="frag_keyframe+empty_moov"),
    "aac 5.1": lambda samples: encode_with_ffmpeg(samples, "adts", "aac", channel_count=6),
    "live webm": lambda samples: encode_with_ffmpeg(samples, "webm", "libopus", channel_count=2, live="1"),
}
