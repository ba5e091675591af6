"""Compares the split turns and the reply delay of the endpointer with those of fixed timeouts.

    python -m benchmarks.turn_taking SUITES/bank [--plot docs/images/turn_taking.png]
    python -m benchmarks.turn_taking SUITES/bank --material

Each recording runs once through the endpointer, in sample time. A policy ends the turn at the first pause after speech
that outlasts its timeout, and splits it if more words follow. The delay is simulated: a parse takes the time that
`get_min_timeout_seconds` assumes, and the policies 20 ms.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.tables import print_table
from benchmarks.turn_taking.parser import CachedParser
from benchmarks.turn_taking.pauses import Pause, list_pauses
from benchmarks.turn_taking.recordings import RecordedTurn, read_material_turns, read_suite_turns
from rasa_audio_intent.calls.backend import Parse
from rasa_audio_intent.calls.completeness import (
    TIMEOUTS_SECONDS,
    Completeness,
    classify_completeness,
    select_timeout_seconds,
)
from rasa_audio_intent.calls.phrases import split_words
from rasa_audio_intent.runtime.cache import Cache

FIXED_TIMEOUTS_MS = (300, 400, 500, 700, 1000, 1250, 1500, 1750, 2000)
MANIFEST_NAMES = ("answers", "requests", "closings")
POLICY_SECONDS = 0.02
ADAPTIVE = "partial parse"

Trace = tuple[RecordedTurn, list[Pause]]


@dataclass(frozen=True)
class Outcome:
    is_split: bool = False
    is_correct: bool = False
    delay_ms: float | None = None  # None unless there is exactly one turn


def simulate_turn(turn: RecordedTurn, pauses: list[Pause], get_timeout: Callable[[Pause], float]) -> Outcome:
    for index, pause in enumerate(pauses):
        timeout_seconds = max(get_timeout(pause), pause.min_timeout_seconds)
        if pause.result.has_speech and pause.duration_seconds >= timeout_seconds:
            if has_more_words(pause, pauses[index + 1 :]):
                return Outcome(is_split=True)
            delay_ms = 1000 * (pause.start_seconds + timeout_seconds + POLICY_SECONDS)
            return Outcome(is_correct=is_parse_correct(turn, pause.result.parse), delay_ms=delay_ms)
    return Outcome()


def has_more_words(pause: Pause, later_pauses: list[Pause]) -> bool:
    """A later pause may follow only a noise, which leaves the transcript's length and last word unchanged."""
    words = split_words(pause.result.parse["text"])
    later_transcripts = (split_words(later.result.parse["text"]) for later in later_pauses if later.result.has_speech)
    return any(len(later) > len(words) or later[-1:] != words[-1:] for later in later_transcripts)


def is_parse_correct(turn: RecordedTurn, parse: Parse) -> bool:
    if not (slot := turn.context.requested_slot):
        return bool(parse["intent"]["name"] == turn.expected)
    values = [entity["value"] for entity in parse["entities"] if entity["entity"] == slot]
    if turn.context.accepts_free_text and not parse["audio"]["withheld"]:
        values = [parse["text"]]
    return bool(values) and normalize_value(values[-1]) == normalize_value(turn.expected)


def normalize_value(value: str) -> str:
    return re.sub(r"[\W_]", "", value.lower().replace(":00", ""))


def simulate_policy(traces: list[Trace], timeout_ms: int | None) -> list[Outcome]:
    """With `timeout_ms` None, the partial parse selects each timeout."""
    if timeout_ms is not None:
        return [simulate_turn(turn, pauses, lambda _: timeout_ms / 1000) for turn, pauses in traces]
    return [
        simulate_turn(turn, pauses, lambda pause, turn=turn: select_timeout_seconds(pause.result, turn.context))
        for turn, pauses in traces
    ]


def summarize_outcomes(outcomes: list[Outcome]) -> tuple[float, float, float, float]:
    """Return the percentages of correct and of split turns, and the median and 90th percentile of the delay."""
    delays_ms = [outcome.delay_ms for outcome in outcomes if outcome.delay_ms is not None]
    correct, split = 100 * np.mean([(outcome.is_correct, outcome.is_split) for outcome in outcomes], axis=0)
    median_ms, percentile_ms = np.percentile(delays_ms, [50, 90])
    return correct, split, median_ms, percentile_ms


def plot_tradeoff(traces: list[Trace], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    points = [summarize_outcomes(simulate_policy(traces, timeout_ms)) for timeout_ms in FIXED_TIMEOUTS_MS]
    axes.plot(
        [point[2] for point in points], [point[1] for point in points], "o-", label="fixed timeout, 300 to 2,000 ms"
    )
    _, split, median_ms, _ = summarize_outcomes(simulate_policy(traces, None))
    axes.plot(median_ms, split, "*", markersize=14, label=f"timeout from the {ADAPTIVE}")
    axes.set(xlabel="median delay of the reply, ms (simulated)", ylabel="split turns, %", xlim=0, ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def print_pause_table(traces: list[Trace]) -> None:
    durations_by_class: dict[Completeness, list[float]] = defaultdict(list)
    for turn, pauses in traces:
        for index, pause in enumerate(pauses):
            duration_seconds = pause.duration_seconds if has_more_words(pause, pauses[index + 1 :]) else np.inf
            durations_by_class[classify_completeness(pause.result, turn.context)].append(duration_seconds)
    rows = []
    for completeness, timeout_seconds in TIMEOUTS_SECONDS.items():
        durations = durations_by_class[completeness]
        inner_durations = [duration for duration in durations if duration < np.inf]
        counts = (len(durations), len(inner_durations), sum(d >= timeout_seconds for d in inner_durations))
        rows.append([completeness.value, f"{timeout_seconds:.2f}", *map(str, counts)])
    print_table(["partial parse", "timeout, s", "pauses", "followed by words", "of those, beyond the timeout"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--step", type=int, default=1, help="use every STEP-th recording")
    parser.add_argument("--parses", type=Path, metavar="DIR", help="keep the partial parses here for the next run")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    parser.add_argument("--material", action="store_true", help="replay material/calls, which has no labels")
    args = parser.parse_args()
    clip_parser = CachedParser(args.suite / "nlu.yml", Cache(args.parses) if args.parses else None)

    def trace_turns(turns: list[RecordedTurn]) -> list[Trace]:
        return [(turn, list_pauses(turn, clip_parser)) for turn in turns[:: args.step]]

    if args.material:
        traces_by_name = {"material": trace_turns(read_material_turns(args.suite.parent))}
    else:
        names = [name for name in MANIFEST_NAMES if (args.suite / f"{name}.csv").exists()] or ["clean"]
        traces_by_name = {name: trace_turns(read_suite_turns(args.suite, name)) for name in names}
    all_traces = [trace for traces in traces_by_name.values() for trace in traces]
    runs = [(name, traces, None) for name, traces in traces_by_name.items()]
    runs += [("all", all_traces, timeout_ms) for timeout_ms in (None, *FIXED_TIMEOUTS_MS)]
    print_table(
        ["recordings", "timeout, ms", "correct, %", "split, %", "median delay, ms", "90th percentile, ms"],
        (
            [
                f"{name}, {len(traces)}",
                str(timeout_ms or ADAPTIVE),
                *map(format, summarize_outcomes(simulate_policy(traces, timeout_ms)), (".1f", ".1f", ".0f", ".0f")),
            ]
            for name, traces, timeout_ms in runs
        ),
    )
    print_pause_table(all_traces)
    if args.plot:
        plot_tradeoff(all_traces, args.plot)


if __name__ == "__main__":
    main()
