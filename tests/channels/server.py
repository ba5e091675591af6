"""Starts `rasa run` and Redis processes on the loopback interface. The benchmarks import this module too."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

REPOSITORY_ROOT = Path(__file__).parents[2]
RASA_COMMAND = [sys.executable, "-m", "rasa"]
TOKEN = "token-for-these-tests"
TWILIO_TOKEN = "twilio-token-for-these-tests"
PUBLIC_URL = "https://bot.example.org"  # an input of the Twilio signature; no request is sent to it
STARTUP_TIMEOUT_SECONDS = 300

HTTP_SESSION = requests.Session()
HTTP_SESSION.trust_env = False


@dataclass(frozen=True)
class Server:
    port: int
    audiosocket_port: int
    process: subprocess.Popen
    log_path: Path
    upload_prefix: str = "audio"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def post_audio(self, route, audio=None, token=TOKEN, headers=(), timeout=120, **request_options):
        """POST `audio` to `route`, which is `parse` or `webhook?sender=ID`."""
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **dict(headers)}
        return HTTP_SESSION.post(
            f"{self.url}/webhooks/{self.upload_prefix}/{route}",
            audio,
            headers=headers,
            timeout=timeout,
            **request_options,
        )

    def get_health(self):
        return HTTP_SESSION.get(f"{self.url}/webhooks/audio/health", timeout=120)

    def wait_until_ready(self):
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not self.get_health().ok:
            assert time.monotonic() < deadline, "The health route still reports that the server is not ready."
            time.sleep(0.1)

    def sum_metric(self, name, **labels):
        """Scrape the metrics, and sum the samples of `rasa_audio_NAME` that have `labels`."""
        headers = {"Authorization": f"Bearer {TOKEN}", "Connection": "close"}
        text = HTTP_SESSION.get(f"{self.url}/webhooks/audio/metrics", headers=headers, timeout=120).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"rasa_audio_{name}" and labels.items() <= sample.labels.items()
        )

    def read_log_records(self, event_name):
        """Return the structured log lines whose `event` is `event_name`."""
        lines = (line for line in self.log_path.read_text().splitlines() if f'"event": "{event_name}"' in line)
        return [json.loads(line[line.index("{") : line.rindex("}") + 1]) for line in lines]

    def get_tracker(self, sender):
        return HTTP_SESSION.get(f"{self.url}/conversations/{sender}/tracker?include_events=ALL", timeout=120).json()

    def get_events(self, sender, event_type):
        return [event for event in self.get_tracker(sender)["events"] if event["event"] == event_type]

    def get_intents(self, sender):
        return [event["parse_data"]["intent"]["name"] for event in self.get_events(sender, "user")]

    def get_replies(self, sender):
        return [event["text"] for event in self.get_events(sender, "bot") if event["text"]]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        return probe_socket.getsockname()[1]


def build_environment(**overrides):
    # PYTHONPATH includes the repository root, so that a pipeline can name the components in `benchmarks`.
    return {**os.environ, "RASA_TELEMETRY_ENABLED": "false", "PYTHONPATH": str(REPOSITORY_ROOT), **overrides}


@contextmanager
def serve_model(
    model,
    call_settings=(),
    audio_input_settings=(),
    redis_port=None,
    worker_count=1,
    arguments=(),
    action_url=None,
    extra_channels=(),
    has_audio_channels=True,
):
    """Serve `model` with the three audio channels, the connector in docs/channels.md, REST and Rasa's API.

    `call_settings` holds credentials.yml keys for all three channels, `audio_input_settings` for AudioInput only.
    """
    port, audiosocket_port, call_settings = find_free_port(), find_free_port(), dict(call_settings)
    credentials = {
        "rest": None,
        "notes.VoiceNotes": None,
        "rasa_audio_intent.AudioInput": {"token": TOKEN, **call_settings, **dict(audio_input_settings)},
        "rasa_audio_intent.TwilioStreamInput": {"auth_token": TWILIO_TOKEN, "public_url": PUBLIC_URL, **call_settings},
        "rasa_audio_intent.AudioSocketInput": {"port": audiosocket_port, **call_settings},
        **dict(extra_channels),
    }
    credentials, ready_port = (credentials, audiosocket_port) if has_audio_channels else ({"rest": None}, port)
    redis_endpoint = {"type": "redis", "url": "127.0.0.1", "port": redis_port}
    redis_stores = {"tracker_store": {**redis_endpoint, "db": 0}, "lock_store": {**redis_endpoint, "db": 1}}
    # Tests read the events from before a restart, which Rasa's default store discards.
    memory_stores = {"tracker_store": {"type": "rasa_audio_intent.components.tracker_events.FullHistoryTrackerStore"}}
    endpoints = redis_stores if redis_port else memory_stores
    if action_url:
        endpoints["action_endpoint"] = {"url": action_url}
    command = [
        *RASA_COMMAND,
        "run",
        "-i",
        "127.0.0.1",
        "-p",
        str(port),
        "-m",
        str(Path(model).absolute()),
        "--enable-api",
    ]
    environment = build_environment(SANIC_WORKERS=str(worker_count))
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "credentials.yml").write_text(json.dumps(credentials))
        Path(directory, "notes.py").write_text(_read_documented_connector())
        Path(directory, "endpoints.yml").write_text(json.dumps(endpoints))
        with _run_process([*command, *arguments], Path(directory), environment, ready_port) as (
            process,
            log_path,
        ):
            yield Server(port, audiosocket_port, process, log_path)


def _read_documented_connector():
    section = (REPOSITORY_ROOT / "docs" / "channels.md").read_text().partition("## Your own connector")[2]
    return section.split("```")[1].removeprefix("python")


@contextmanager
def run_redis_server():
    """Start a Redis server without persistence and yield its port."""
    port = find_free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with tempfile.TemporaryDirectory() as directory, _run_process(command, Path(directory), None, port):
        yield port


@contextmanager
def _run_process(command, directory, environment, port):
    log_path = directory / "log"
    with log_path.open("w") as log_file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log_file, "stderr": log_file}
        process = subprocess.Popen(command, cwd=directory, env=environment, **streams)
    try:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start:\n{log_path.read_text()[-4000:]}")
            time.sleep(0.1)
        yield process, log_path
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        process.wait()


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
