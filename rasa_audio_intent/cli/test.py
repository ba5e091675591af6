"""Run scripted conversations as spoken calls, faster than real time.

Reads Rasa Pro's `test_cases` YAML. Prints a diff for each failure, and exits with 1 if there is one.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from rasa_audio_intent.cli.config import CHANNEL_CLASS_NAMES, read_call_settings
from rasa_audio_intent.cli.models import add_model_argument, find_model, load_agent, load_bank
from rasa_audio_intent.errors import OptionError

if TYPE_CHECKING:
    from rasa_audio_intent.e2e.caller_audio import ChannelConfig
    from rasa_audio_intent.e2e.cases import ConversationCase
    from rasa_audio_intent.e2e.results import CaseOutcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a YAML file, or a directory of them")
    parser.add_argument("-k", "--filter", default="", metavar="TEXT", help="run only the cases whose name has TEXT")
    parser.add_argument("--voice", action="append", default=[], help="the caller's Piper voice; may be repeated")
    parser.add_argument("--telephone", action="store_true", help="send the audio as 8 kHz mu-law")
    parser.add_argument("--snr", type=float, metavar="DB", help="add noise at this signal-to-noise ratio")
    parser.add_argument("--noise", type=Path, metavar="DIR", help="recordings to use for --snr (default: generated)")
    parser.add_argument("--seed", type=int, default=0, help="for the noise and response variations (default: 0)")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
    parser.add_argument(
        "--channel",
        choices=CHANNEL_CLASS_NAMES,
        default="audio",
        help="selects the call settings and the `channel:` variations of responses (default: %(default)s)",
    )
    parser.add_argument("--credentials", type=Path, metavar="FILE", help="default: credentials.yml, if it exists")
    parser.add_argument("--endpoints", type=Path, metavar="FILE", help="default: endpoints.yml, if it exists")


def run(args: argparse.Namespace) -> int:
    from rasa_audio_intent.e2e.reader import read_cases
    from rasa_audio_intent.e2e.report import render_junit_xml
    from rasa_audio_intent.runtime.cache import write_atomically

    start_time = time.perf_counter()
    cases = [case for path in args.files for case in read_cases(path) if args.filter.casefold() in case.name.casefold()]
    if not cases:
        raise OptionError(f"No test case has {args.filter!r} in its name.")
    outcomes = _run_cases(cases, args)
    failure_count = sum(not outcome.is_passed for outcome in outcomes)
    call_seconds = sum(outcome.call_seconds for outcome in outcomes)
    print(
        f"{len(outcomes) - failure_count} passed, {failure_count} failed: "
        f"{call_seconds:.0f} s of calls in {time.perf_counter() - start_time:.0f} s"
    )
    if args.junit:
        write_atomically(args.junit, render_junit_xml(outcomes))
    return int(failure_count > 0)


def _run_cases(cases: "list[ConversationCase]", args: argparse.Namespace) -> "list[CaseOutcome]":
    from rasa_audio_intent.e2e.caller_audio import read_recordings, select_voices, synthesize_utterances
    from rasa_audio_intent.e2e.results import check_names

    # Everything that can be invalid is read before Rasa is imported, which takes seconds.
    settings = read_call_settings(_find_file(args.credentials, "credentials.yml"), args.channel)
    endpoints_path = _find_file(args.endpoints, "endpoints.yml")
    channel_config, recordings, model = _build_channel_config(args), read_recordings(cases), find_model(args.model)
    options = load_bank(model).options
    texts = {step.value for case in cases for step in case.input_steps if step.is_synthesized}
    voices = select_voices(options, args.voice) if texts else ("no voice",)
    with ThreadPoolExecutor(1) as executor:
        syntheses = {voice: executor.submit(synthesize_utterances, texts, voice, options) for voice in voices if texts}
        agent = load_agent(model, endpoints_path)
    for case in cases:
        check_names(case, agent.domain.responses, [slot.name for slot in agent.domain.slots])

    from rasa_audio_intent.e2e.runner import CaseRunner

    runner, outcomes = CaseRunner(agent, settings, args.channel, channel_config), []
    for case in cases:
        for voice in voices:
            utterances = {
                step: (syntheses[voice].result() if step.is_synthesized else recordings)[step.value]
                for step in case.input_steps
                if step.is_spoken
            }
            outcomes.append(runner.run_case(case, voice, utterances))
            _print_outcome(outcomes[-1])
    return outcomes


def _build_channel_config(args: argparse.Namespace) -> "ChannelConfig":
    from rasa_audio_intent.audio.noise import read_audio_directory
    from rasa_audio_intent.e2e.caller_audio import ChannelConfig

    if args.noise and args.snr is None:
        raise OptionError("--noise needs a level. Add --snr, such as --snr 15.")
    if not -100 <= (args.snr or 0) <= 100:
        raise OptionError(f"--snr must be from -100 to 100 dB, not {args.snr}.")
    if not 0 <= args.seed < 2**32:
        raise OptionError(f"--seed must be from 0 to {2**32 - 1}, not {args.seed}.")
    return ChannelConfig(args.telephone, args.snr, read_audio_directory(args.noise) if args.noise else (), args.seed)


def _find_file(path: Path | None, default_name: str) -> Path | None:
    if path and not path.is_file():
        raise OptionError(f"There is no file {path}.")
    return path or (Path(default_name) if Path(default_name).is_file() else None)


def _print_outcome(outcome: "CaseOutcome") -> None:
    from rasa_audio_intent.e2e.report import format_diff, format_failure, format_title

    if outcome.is_passed:
        print(f"PASSED {format_title(outcome)}", flush=True)
    else:
        print(f"FAILED {format_title(outcome)}\n{format_failure(outcome)}\n{format_diff(outcome)}\n", flush=True)
