"""Runs concurrent calls while Polly, the action server and the speech cache fail in turn, and then sends SIGTERM.

    python -m benchmarks.call_faults [--calls 20]

It exits with status 1 if a turn is lost, a caller waits more than 3 s in silence, the metrics differ from the
turns that were sent, a fault was never reached, or the server does not drain. Polly and the action server are loopback
fakes.
"""

import argparse
import asyncio
import itertools
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.bots import trim_trailing_silence
from benchmarks.tables import print_table
from rasa_audio_intent.runtime.cache import CACHE_DIR_VARIABLE, Cache
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.piper import PiperSynthesizer
from rasa_audio_intent.tts.replies import POLLY_RETRY_SECONDS
from tests.channels.bank import ActionServer, run_action_server, train_bank_bot
from tests.channels.clients import CLIENT_CLASSES, FRAME_SECONDS, CallClient, WebCallClient, wait_until
from tests.channels.server import Server, serve_model
from tests.tts.fake_polly import FakePolly, run_fake_polly

MAX_SILENCE_SECONDS = 3
TURN_TIMEOUT_SECONDS = 60
# The silence after which a reply counts as complete. It must exceed any gap after a holding phrase.
REPLY_END_SECONDS = 2 * MAX_SILENCE_SECONDS
TURN_SPREAD_SECONDS = 5  # the calls' turns start evenly within this time
SLOW_ACTION_SECONDS = 8
POLLY_TIMEOUT_SECONDS = 8  # of a reply's request, with its retry
SPEECH_NAMESPACE = "speech-v1"
CALLER_VOICE = "en_GB-cori-high"


@dataclass(frozen=True)
class Phase:
    name: str
    polly_fault: str | None = None
    action_fault: str | float | None = None
    is_cache_broken: bool = False
    key: str | None = None  # None: the caller asks for the balance, whose reply is never cached


PHASES = (
    Phase("no fault"),
    Phase("Polly hangs", polly_fault="hang"),
    Phase("Polly returns 500", polly_fault="ServiceFailureException"),
    Phase("action server disconnects", action_fault="disconnect"),
    Phase(f"action takes {SLOW_ACTION_SECONDS} s", action_fault=SLOW_ACTION_SECONDS),
    # This key's reply is a fixed sentence that has not been spoken yet, so the server tries to cache it.
    Phase("cache cannot be written", is_cache_broken=True, key="5"),
    Phase("after SIGTERM"),
)


class FaultInjector:
    def __init__(self, polly: FakePolly, action_server: ActionServer, cache_directory: Path) -> None:
        self._speech_directory = cache_directory / SPEECH_NAMESPACE
        self._phase = PHASES[0]
        self.fault_counts: Counter[str] = Counter()  # by phase name
        self.action_end_times: dict[str, float] = {}  # by sender id
        polly.get_fault, action_server.get_fault = self._get_polly_fault, self._get_action_fault
        action_server.get_balance = itertools.count(100).__next__

    def start_phase(self, phase: Phase) -> None:
        if self._phase.is_cache_broken:
            self._speech_directory.unlink()
        if phase.is_cache_broken:
            # A file in place of the directory fails every read and write, for root too.
            shutil.rmtree(self._speech_directory)
            self._speech_directory.touch()
        self._phase = phase

    def _get_polly_fault(self, request_index: int) -> str | None:
        fault = self._phase.polly_fault
        self.fault_counts[self._phase.name] += fault is not None
        if fault == "hang":
            time.sleep(TURN_TIMEOUT_SECONDS)
            return "disconnect"
        return fault

    def _get_action_fault(self, sender_id: str) -> str | float | None:
        fault = self._phase.action_fault
        self.fault_counts[self._phase.name] += fault is not None
        self.action_end_times[sender_id] = time.monotonic() + (0 if isinstance(fault, str | None) else fault)
        return fault


async def run_turn(client: CallClient, phase: Phase, request: np.ndarray, injector: FaultInjector) -> float:
    """Return the longest silence from the end of the input to the end of the reply, or infinity without a reply."""
    injector.action_end_times[client.sender] = 0 if phase.key else np.inf
    await (client.send_dtmf_digit(phase.key) if phase.key else client.stream_audio(request))
    start_time = last_audio_time = time.monotonic()
    played_seconds, max_silence_seconds, has_reply = client.played_seconds, 0.0, False
    while (now := time.monotonic()) - start_time < TURN_TIMEOUT_SECONDS:
        if client.played_seconds > played_seconds:
            max_silence_seconds = max(max_silence_seconds, now - last_audio_time)
            played_seconds, last_audio_time = client.played_seconds, now
            has_reply = now > injector.action_end_times[client.sender]
        elif has_reply and now - last_audio_time > REPLY_END_SECONDS:
            return max_silence_seconds
        await asyncio.sleep(FRAME_SECONDS)
    return np.inf


async def run_phase(
    clients: list[CallClient], phase: Phase, request: np.ndarray, injector: FaultInjector
) -> list[float]:
    async def run_delayed_turn(index: int) -> float:
        await asyncio.sleep(TURN_SPREAD_SECONDS * index / len(clients))
        return await run_turn(clients[index], phase, request, injector)

    injector.start_phase(phase)
    return await asyncio.gather(*map(run_delayed_turn, range(len(clients))))


async def is_new_call_refused(server: Server) -> bool:
    await wait_until(lambda: server.get_health().status_code == 503)
    async with WebCallClient(server) as client:
        return client.sender is None


async def run_calls(server: Server, injector: FaultInjector, request: np.ndarray, call_count: int) -> dict[str, bool]:
    """Return whether each condition holds."""
    checks, rows, all_silences = {}, [], []
    async with AsyncExitStack() as stack:
        client_classes = itertools.islice(itertools.cycle(CLIENT_CLASSES.values()), call_count)
        clients = [await stack.enter_async_context(client_class(server)) for client_class in client_classes]
        await asyncio.gather(*(client.wait_for_playback_end() for client in clients))
        for phase in PHASES:
            if phase is PHASES[-1]:
                server.process.send_signal(signal.SIGTERM)
                checks["a new call is refused after SIGTERM"] = await is_new_call_refused(server)
            elif phase.polly_fault and any(injector.fault_counts.values()):
                # The server sends Polly no request for this long after the last hanging one has timed out.
                await asyncio.sleep(POLLY_TIMEOUT_SECONDS + POLLY_RETRY_SECONDS)
            all_silences += (silences := await run_phase(clients, phase, request, injector))
            rows.append([phase.name, f"{np.median(silences):.2f}", f"{max(silences):.2f}"])
        print_table(["phase", "longest silence of a turn, median s", "maximum s"], rows)
        expected_intents = ["call_started", *("key_pressed" if phase.key else "balance" for phase in PHASES)]
        turn_count = call_count * len(expected_intents)
        checks |= {
            "every turn is in its tracker": all(
                server.get_intents(call.sender) == expected_intents for call in clients
            ),
            f"no silence exceeds {MAX_SILENCE_SECONDS} s": max(all_silences) <= MAX_SILENCE_SECONDS,
            f"the metrics count {turn_count} turns": server.sum_metric("turns_total") == turn_count,
            f"the metrics count {call_count} failed turns": server.sum_metric("turns_total", outcome="failed")
            == call_count,
        }
        await asyncio.gather(*(client.hang_up() for client in clients))
        checks["the server exits with status 0"] = await asyncio.to_thread(server.process.wait, 60) == 0
    final_turns = [record for record in server.read_log_records("audio.turn") if record["intent"] == "call_ended"]
    fault_phases = [phase for phase in PHASES if phase.polly_fault or phase.action_fault]
    return checks | {
        "every call gets call_ended": len(final_turns) == call_count,
        **{f"the fault was reached: {phase.name}": injector.fault_counts[phase.name] > 0 for phase in fault_phases},
        "the fault was reached: the cache": "Not a directory" in server.log_path.read_text(),
    }


def isolate_environment(polly: FakePolly, cache_directory: Path) -> None:
    """Direct boto3 to `polly`, and keep the fake speech out of the user's cache, whose models are reused."""
    for entry in Cache().directory.glob("*"):
        if entry.name != SPEECH_NAMESPACE:
            (cache_directory / entry.name).symlink_to(entry)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(polly.environment, RASA_TELEMETRY_ENABLED="false", **{CACHE_DIR_VARIABLE: str(cache_directory)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=20)
    call_count = parser.parse_args().calls
    synthesizer = PiperSynthesizer("en", (CALLER_VOICE,), is_deterministic=True)
    request = trim_trailing_silence(
        synthesizer.synthesize_speech(SynthesisRequest("What is my balance?", CALLER_VOICE))
    )
    with ExitStack() as stack:
        bot_directory, cache_directory = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        polly, action_server = stack.enter_context(run_fake_polly()), stack.enter_context(run_action_server())
        isolate_environment(polly, cache_directory)
        model_path = train_bank_bot(bot_directory, synthesizer="polly")
        settings = {"max_calls": call_count, "silence_timeout_seconds": 600, "drain_timeout_seconds": 120}
        server = stack.enter_context(serve_model(model_path, settings, action_url=action_server.url))
        injector = FaultInjector(polly, action_server, cache_directory)
        checks = asyncio.run(run_calls(server, injector, request, call_count))
    print()
    print_table(["condition", "holds"], [[name, "yes" if holds else "NO"] for name, holds in checks.items()])
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
