"""The time until a new process has parsed its first input, with and without the plugin, and a server's first turns."""

import argparse
import sys
from functools import partial
from pathlib import Path

from benchmarks.bots import get_or_train_model
from benchmarks.speed.timing import measure_median_ms, read_in_scope_recordings, run_command, time_call
from benchmarks.tables import print_table
from tests.channels.server import serve_model

TURN_COUNT = 10
_IMPORT_CODE = "import asyncio, sys; from rasa.core.agent import Agent"
_PARSE_CODE = f"{_IMPORT_CODE}; asyncio.run(Agent.load(sys.argv[1]).parse_message('yes'))"


def run_benchmark(args: argparse.Namespace) -> None:
    suite = args.suites / "words"
    text_model, model = (get_or_train_model(suite, pipeline) for pipeline in ("text", "plugin"))
    path = read_in_scope_recordings(suite, 1)[0].path
    commands = {
        "importing Rasa": [sys.executable, "-c", _IMPORT_CODE],
        "loading the bot without the plugin, and parsing a text": [sys.executable, "-c", _PARSE_CODE, text_model],
        "`rasa-audio classify`": [Path(sys.executable).with_name("rasa-audio"), "classify", model, path],
    }
    medians_ms = measure_median_ms([partial(run_command, command) for command in commands.values()])
    rows = [[name, f"{median_ms:.0f}"] for name, median_ms in zip(commands, medians_ms)]
    with serve_model(model) as server:
        server.wait_until_ready()
        durations_ms = [
            time_call(lambda: server.post_audio("webhook?sender=caller", path.read_bytes()).raise_for_status())[0]
            for _ in range(TURN_COUNT)
        ]
    rows += [[f"turn {number} after `rasa run`", f"{durations_ms[number - 1]:.0f}"] for number in (1, TURN_COUNT)]
    print_table(["", "ms"], rows)
