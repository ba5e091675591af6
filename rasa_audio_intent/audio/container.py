"""Decodes the audio track of an untrusted file with FFmpeg."""

from collections.abc import Generator, Iterator
from typing import BinaryIO

import av

from rasa_audio_intent.errors import AudioError, AudioLimitError

_FORMAT_HINT = "Send WAV, FLAC, Ogg, MP3, M4A, WMA or WebM."
_WMA_CODECS = {"wmav1", "wmav2", "wmapro", "wmalossless", "wmavoice"}
_LOSSY_CODECS = {"aac", "amrnb", "amrwb", "mp2", "mp3float", "opus", "speex", "vorbis", *_WMA_CODECS}
_WAV_CODECS = {"adpcm_ima_wav", "adpcm_ms", "gsm_ms", *(name for name in av.codecs_available if name[:4] == "pcm_")}
_ALLOWED_CODECS = {"alac", "flac", *_LOSSY_CODECS, *_WAV_CODECS}

_FRAME_LIMIT_OPTIONS = {"max_samples": str(1 << 22)}
_OPEN_OPTIONS = {
    # Playlist formats reference other files and URLs, so only plain containers are allowed, and no protocol.
    "format_whitelist": "wav,w64,flac,ogg,mp3,mov,matroska,aac,aiff,au,caf,amr,asf",
    "protocol_whitelist": "none",
    # Otherwise opening the file decodes its video and cover art.
    "codec_whitelist": ",".join(_ALLOWED_CODECS),
    # FFmpeg probes a 16-bit WAV's first 32 packets for an embedded codec, which takes ten times as long as decoding.
    "max_probe_packets": "1",
    **_FRAME_LIMIT_OPTIONS,
}

# Five times the packet rate of the shortest Opus frames. Empty packets cost CPU time but add no duration.
_MAX_PACKETS_PER_SECOND = 2000
# A packet is fully decoded before its duration can be checked, and a crafted one contains hours of frames.
_MAX_LOSSY_PACKET_BYTES = 1 << 15
_MAX_FLAC_FRAMES_IN_PACKET = 64
_FLAC_SYNC_CODES = (b"\xff\xf8", b"\xff\xf9")
# Metadata tags inside or after a stream appear as one or two invalid packets.
_MAX_INVALID_PACKET_FRACTION = 0.1


def read_frames(file: BinaryIO, max_seconds: float) -> Generator[av.AudioFrame, None, None]:
    """Yield the frames of the first audio track, decoding lazily."""
    if not file.read(1):
        raise AudioError("The audio is empty (0 bytes).")
    file.seek(0)
    try:
        with av.open(_UnnamedFile(file), "r", options=_OPEN_OPTIONS, metadata_errors="ignore") as container:  # type: ignore[call-overload]
            yield from _decode_audio_track(container, max_seconds)
    except (av.FFmpegError, OSError, ValueError, OverflowError, MemoryError) as error:
        raise AudioError(f"The data is damaged or is not audio. {_FORMAT_HINT}") from error


class _UnnamedFile:
    """Hides a file's name from FFmpeg, which would use the extension as a format hint."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        # An invalid length makes FFmpeg seek outside the file. It recovers from a failed seek, but not an exception.
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


def _decode_audio_track(container: av.container.InputContainer, max_seconds: float) -> Iterator[av.AudioFrame]:
    if not container.streams.audio:
        raise AudioError("The file has no audio track.")
    track = container.streams.audio[0]
    decoder = track.codec_context
    codec = decoder.name if decoder else "unknown"
    if codec not in _ALLOWED_CODECS:
        raise AudioError(f"The audio's codec ({codec}) is not supported. {_FORMAT_HINT}")
    decoder.options = dict(_FRAME_LIMIT_OPTIONS)
    decoder.thread_count = 1
    packet_count = invalid_packet_count = 0
    for packet_count, packet in enumerate(container.demux(track), 1):
        if packet_count > _MAX_PACKETS_PER_SECOND * max(max_seconds, 1) or _is_oversized_packet(packet, codec):
            raise AudioLimitError(f"The file has more frames than {max_seconds:g} seconds of audio need.")
        try:
            yield from decoder.decode(packet)
        except (av.InvalidDataError, av.EOFError):
            invalid_packet_count += 1
    if invalid_packet_count > _MAX_INVALID_PACKET_FRACTION * packet_count:
        raise AudioError("The audio is damaged or truncated. Record or copy it again.")


def _is_oversized_packet(packet: av.Packet, codec: str) -> bool:
    if codec == "flac":
        return sum(map(bytes(packet).count, _FLAC_SYNC_CODES)) > _MAX_FLAC_FRAMES_IN_PACKET
    return codec in _LOSSY_CODECS and packet.size > _MAX_LOSSY_PACKET_BYTES
