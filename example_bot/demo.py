"""Trains the example bot, serves it on loopback, and runs a spoken conversation with it."""

import argparse
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

from rasa_audio_intent import AudioClip, AudioIntentError
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.piper import PiperSynthesizer

BOT_DIRECTORY = Path(__file__).resolve().parent
RASA_COMMAND = [sys.executable, "-m", "rasa"]
TOKEN = secrets.token_hex(16)
ENVIRONMENT = {**os.environ, "AUDIO_TOKEN": TOKEN, "RASA_TELEMETRY_ENABLED": "false"}
NO_PROXY_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# This voice is not a training voice, and most of these utterances are not training examples.
CALLER_VOICE = "en_GB-cori-high"
CALLER_UTTERANCES = (
    "Good evening!",
    "How late do you stay open?",
    "Could I get a hot chocolate, please?",
    "A large one.",
    "Maria.",
    "Yes.",
    "Who won the football match last night?",
    "Okay, goodbye.",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--audio", type=Path, help="send this recording instead")
    mode.add_argument("--talk", action="store_true", help="print the link to the page, and serve until Ctrl-C")
    args = parser.parse_args()
    # Decode first, so that an invalid file is reported before training starts.
    input_clip = AudioClip.from_file(args.audio) if args.audio else None

    train_bot()
    with serve_bot() as (url, server):
        if args.talk:
            print(f"\nOpen {url}/#token={TOKEN}\nCtrl-C stops the server.", flush=True)
            server.wait()
        else:
            for clip in [input_clip] if input_clip else map(synthesize_clip, CALLER_UTTERANCES):
                run_turn(url, clip)


def train_bot() -> None:
    """Run `rasa train` and show its progress bars. Its other output is printed only if it fails."""
    print("Training the example bot.", flush=True)
    command, output_lines = [*RASA_COMMAND, "train", "--fixed-model-name", "cafe"], []
    with subprocess.Popen(
        command, cwd=BOT_DIRECTORY, env=ENVIRONMENT, stdout=PIPE, stderr=STDOUT, text=True
    ) as process:
        for line in process.stdout:
            if "%|" not in line:
                output_lines.append(line)
            elif sys.stdout.isatty():
                print(f"{line.strip()}\033[K", end="\r", flush=True)
    if process.returncode:
        raise AudioIntentError(f"{''.join(output_lines)}\n`rasa train` failed; its messages are above.")


@contextmanager
def serve_bot() -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    print("\033[K" * sys.stdout.isatty() + "Starting the server.", flush=True)
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    command = [*RASA_COMMAND, "run", "--interface", "127.0.0.1", "--port", str(port), "--model", "models/cafe.tar.gz"]
    with (
        tempfile.TemporaryFile("w+") as log_file,
        subprocess.Popen(command, cwd=BOT_DIRECTORY, env=ENVIRONMENT, stdout=log_file, stderr=log_file) as server,
    ):
        try:
            while not is_server_ready(port):
                if server.poll() is not None:
                    log_file.seek(0)
                    raise AudioIntentError(f"{log_file.read()}\n`rasa run` stopped; its messages are above.")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/webhooks/audio", server
        finally:
            server.terminate()


def is_server_ready(port: int) -> bool:
    with suppress(OSError), NO_PROXY_OPENER.open(f"http://127.0.0.1:{port}/"):
        return True
    return False


def synthesize_clip(text: str) -> AudioClip:
    # Piper's sampling noise sometimes garbles a short phrase.
    synthesizer = PiperSynthesizer("en", (CALLER_VOICE,), is_deterministic=True)
    return AudioClip(synthesizer.synthesize_speech(SynthesisRequest(text, CALLER_VOICE)))


def run_turn(url: str, clip: AudioClip) -> None:
    """Print the parse and the replies. `/webhook` returns only the replies, so `/parse` is requested separately."""
    wav_bytes = clip.to_bytes()
    start_time = time.perf_counter()
    parse = post_audio(f"{url}/parse", wav_bytes)
    latency_ms = 1000 * (time.perf_counter() - start_time)
    intent, rejection = parse["intent"], parse["audio"]["rejection"]
    name = intent.get("full_retrieval_intent_name") or intent["name"]
    details = [f"rejected: {rejection}" if rejection else f"{name} {intent['confidence']:.2f}"]
    details += [f"{entity['entity']}={entity['value']}" for entity in parse["entities"]]
    print(f'\nCaller: "{parse["text"]}"  [{", ".join(details)}; {clip.seconds:.1f} s of audio in {latency_ms:.0f} ms]')
    for reply in post_audio(f"{url}/webhook?sender=demo", wav_bytes):
        if "text" in reply:
            print(f"Bot:    {reply['text']}", flush=True)


def post_audio(url: str, audio: bytes) -> Any:
    try:
        with NO_PROXY_OPENER.open(urllib.request.Request(url, audio, {"Authorization": f"Bearer {TOKEN}"})) as response:
            return json.load(response)
    except urllib.error.HTTPError as http_error:
        raise AudioIntentError(
            f"The server returned HTTP {http_error.code}: {http_error.read().decode()}"
        ) from http_error


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            main()
    except AudioIntentError as error:
        sys.exit(str(error))
