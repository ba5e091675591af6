"""Copies a reviewed turn, with its corrected labels, from the store to a manifest."""

from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.capture.store import CaptureStore
from rasa_audio_intent.training.manifest_writer import write_recording


@dataclass(frozen=True)
class Correction:
    intent: str
    text: str
    entities: dict[str, list[str]]


def export_turn(
    store: CaptureStore, turn_id: str, correction: Correction, manifests: dict[str, Path], destination: str
) -> list[str]:
    """Add the turn to `manifests[destination]`, and relabel the copies of any earlier export.

    Return the labels for which a manifest has no column.
    """
    audio = AudioClip.from_bytes(store.get_audio(turn_id)).to_bytes("WAV")
    # Workers must not rewrite a manifest concurrently.
    with FileLock(store.directory / "export.lock"):
        turn = store.get_turn(turn_id)
        destinations = sorted({destination, *(turn["review"] or {}).get("destinations", ())})
        omitted_columns = {
            column
            for name in destinations
            for column in write_recording(manifests[name], f"{turn['id']}.wav", audio, **asdict(correction))
        }
        store.set_review(turn_id, {**asdict(correction), "destinations": destinations})
    return sorted(omitted_columns)
