"""A loopback server that implements Polly's two routes for the real boto3 client."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.pcm import to_pcm_bytes

BOTH_ENGINES = ["neural", "standard"]
VOICES = [
    {"Id": "Aditi", "Gender": "Female", "LanguageCode": "en-IN", "SupportedEngines": ["standard"],
     "AdditionalLanguageCodes": ["hi-IN"]},
    {"Id": "Amy", "Gender": "Female", "LanguageCode": "en-GB", "SupportedEngines": BOTH_ENGINES},
    {"Id": "Aria", "Gender": "Female", "LanguageCode": "en-NZ", "SupportedEngines": ["neural"]},
    {"Id": "Brian", "Gender": "Male", "LanguageCode": "en-GB", "SupportedEngines": BOTH_ENGINES},
    {"Id": "Ivy", "Gender": "Female", "LanguageCode": "en-US", "SupportedEngines": BOTH_ENGINES},
    {"Id": "Joanna", "Gender": "Female", "LanguageCode": "en-US", "SupportedEngines": BOTH_ENGINES},
    {"Id": "Matthew", "Gender": "Male", "LanguageCode": "en-US", "SupportedEngines": BOTH_ENGINES},
    {"Id": "Vicki", "Gender": "Female", "LanguageCode": "de-DE", "SupportedEngines": BOTH_ENGINES},
]  # fmt: skip
PAGE_SIZE = 3


@cache
def synthesize_expected_speech(text, voice):
    variant = {"Joanna": "en-us+f3", "Amy": "en-gb+f2", "Brian": "en-gb", "Vicki": "de+f3"}.get(voice, "en-us")
    command = ["espeak-ng", "--stdout", "-s", "150", "-v", variant]
    wav = subprocess.run(command, input=text[:200].encode(), capture_output=True, check=True).stdout
    return to_pcm_bytes(AudioClip.from_bytes(wav).samples)


class FakePolly(ThreadingHTTPServer):
    """`get_fault(request_index)` returns the name of the fault to inject into a synthesis request, or None."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), PollyRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {  # for boto3, in place of every other AWS_ variable
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
        }
        self.voices = list(VOICES)
        self.get_fault = lambda request_index: None
        self.requests, self.billed_requests, self.arrival_times = [], [], []
        self.request_lock = threading.Lock()

    def handle_error(self, request, client_address):
        """Ignore errors: tests kill clients deliberately."""


class PollyRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(parse_qs(urlsplit(self.path).query).get("NextToken", ["0"])[0])
        page = {"Voices": self.server.voices[start : start + PAGE_SIZE]}
        if start + PAGE_SIZE < len(self.server.voices):
            page["NextToken"] = str(start + PAGE_SIZE)
        self.write_response(200, json.dumps(page).encode(), {"Content-Type": "application/json"})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.request_lock:
            fault = self.server.get_fault(len(self.server.requests))
            self.server.requests.append(request)
            self.server.arrival_times.append(time.monotonic())
        status_by_error_type = {
            "ThrottlingException": 400,
            "ServiceFailureException": 500,
            "AccessDeniedException": 403,
            "InvalidSsmlException": 400,
        }
        if fault in status_by_error_type:
            self.write_response(status_by_error_type[fault], b'{"message": "No."}', {"x-amzn-ErrorType": fault})
        elif fault == "truncated body":
            self.write_response(200, bytes(100), {"Content-Type": "audio/pcm", "Content-Length": "5000"})
        elif fault != "disconnect":
            speech = synthesize_expected_speech(request["Text"], request["VoiceId"])
            self.server.billed_requests.append((request["Text"], request["VoiceId"]))
            self.write_response(200, speech, {"Content-Type": "audio/pcm"})

    def write_response(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """Suppress the request log."""


@contextmanager
def run_fake_polly():
    with FakePolly() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def get_closed_port_url():
    """Yield the URL of a loopback port that is bound here but accepts no connections."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}"
