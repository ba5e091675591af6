"""Training time and latency of the assistant bot: as it is, with the denoiser, a lookup table or more examples."""

import argparse
import random
import tempfile
from functools import partial
from itertools import permutations, product
from pathlib import Path
from statistics import mean, median

from benchmarks.bots import PIPELINES, is_parse_correct
from benchmarks.speed.timing import (
    SIZED_CLIP_NAMES,
    build_plugin_parser,
    load_processor,
    measure_median_ms,
    read_in_scope_recordings,
    time_call,
    write_sized_clips,
)
from benchmarks.speed.training import Intents, read_assistant_intents, time_training
from benchmarks.tables import print_table

LOOKUP_SIZE = 10_000


def expand_intents(intents: Intents, factor: int) -> Intents:
    """Generate examples of similar length by joining the halves of two examples of the same intent."""
    rng, expanded_intents = random.Random(0), {}
    for intent, texts in intents.items():
        pairs = list(permutations((text.split() for text in texts), 2))
        rng.shuffle(pairs)
        joined_texts = (" ".join(first[: len(first) // 2] + second[len(second) // 2 :]) for first, second in pairs)
        expanded_intents[intent] = list(dict.fromkeys([*texts, *joined_texts]))[: factor * len(texts)]
    return expanded_intents


def generate_names(name_count: int) -> list[str]:
    syllables = [consonant + vowel for consonant in "bdfklmnprstv" for vowel in "aeiou"]
    return random.Random(0).sample(["".join(parts).title() for parts in product(syllables, repeat=3)], name_count)


def run_benchmark(args: argparse.Namespace) -> None:
    intents = read_assistant_intents(args.suites)
    example_count = sum(map(len, intents.values()))
    # The bots share a cache, so each training time covers only what the earlier bots lack.
    bots = {
        f"{example_count} examples": (intents,),
        "with the denoiser": (intents, [{"name": "rasa_audio_intent.AudioDenoiser"}, *PIPELINES["alone"]]),
        f"with a lookup table of {LOOKUP_SIZE:,}": (intents, "alone", generate_names(LOOKUP_SIZE)),
        "with ten times the examples": (expand_intents(intents, 10),),
    }
    recordings, rows, parsers = read_in_scope_recordings(args.suites / "assistant", args.clips), [], []
    with tempfile.TemporaryDirectory() as directory:
        for name, bot in bots.items():
            model, duration_seconds = time_training(Path(directory, "bot"), *bot)
            rows.append([name, f"{duration_seconds:.1f}"])
            parsers.append(build_plugin_parser(load_processor(model)))
        for path in write_sized_clips(args.suites, Path(directory)):
            for row, median_ms in zip(rows, measure_median_ms([partial(parser, path) for parser in parsers])):
                row.append(f"{median_ms:.0f}")
    timings_by_clip = [[time_call(parser, recording.path) for parser in parsers] for recording in recordings]
    for row, timings in zip(rows, zip(*timings_by_clip)):
        latencies_ms, parses = zip(*timings)
        row += [f"{median(latencies_ms):.0f}", f"{mean(map(is_parse_correct, recordings, parses)):.0%}"]
    print_table(["median ms", "training, s", *SIZED_CLIP_NAMES, "the suite's clips", "accuracy"], rows)
