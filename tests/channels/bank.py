"""Trains the bot in bank_bot/, and serves its custom actions on the loopback interface. The benchmarks use it too."""

import json
import threading
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.bots import change_directory

BOT_DIRECTORY = Path(__file__).parent / "bank_bot"
BALANCE_REPLY = "You have {} dollars."


def train_bank_bot(output_directory, **classifier_options):
    """Return the path of the model."""
    from rasa.model_training import train
    from rasa.shared.utils.io import read_yaml_file

    config = read_yaml_file(BOT_DIRECTORY / "config.yml")
    config["pipeline"][-1].update(classifier_options)
    (config_path := output_directory / "config.yml").write_text(json.dumps(config))
    with change_directory(output_directory):
        result = train(str(BOT_DIRECTORY / "domain.yml"), str(config_path), str(BOT_DIRECTORY / "data.yml"), "models")
    return output_directory / result.model


class ActionServer(ThreadingHTTPServer):
    """`get_fault(sender_id)` returns None, "disconnect" or a delay in seconds."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _ActionRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/webhook"
        self.get_fault = lambda sender_id: None
        self.get_balance = lambda: 12


class _ActionRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (fault := self.server.get_fault(request["sender_id"])) == "disconnect":
            return
        time.sleep(fault or 0)
        result = {"events": [], "responses": [{"text": BALANCE_REPLY.format(self.server.get_balance())}]}
        if request["next_action"] == "action_remind":
            trigger_time = (datetime.now().astimezone() + timedelta(seconds=1)).isoformat()
            reminder = {"intent": "close_line", "date_time": trigger_time, "name": request["sender_id"]}
            result = {"events": [{"event": "reminder", "kill_on_user_msg": False, **reminder}], "responses": []}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    def log_message(self, *arguments):
        """Suppress the request log."""


@contextmanager
def run_action_server():
    with ActionServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
