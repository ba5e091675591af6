"""Fine-tune on some intents, and test `method: nearest` on intents that were not in the training data.

The training data is finetune_sentences.yml and every third intent of the assistant suite. Each network's accuracies are
stored in the results directory, so a run can resume, and a completed run only prints the tables and draws the plot.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.suites import add_suites_argument, get_results_directory, read_examples
from benchmarks.tables import print_table
from rasa_audio_intent.encoders.head import NAMED_LAYERS
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import compute_digest, write_atomically
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.training.corpus import SamplingPolicy, build_corpus
from rasa_audio_intent.training.finetuning.config import FinetuningConfig
from rasa_audio_intent.training.finetuning.dataset import LabeledClip, list_labeled_clips, split_train_validation
from rasa_audio_intent.training.finetuning.frame_cache import FrameCache
from rasa_audio_intent.training.finetuning.networks import Student
from rasa_audio_intent.training.finetuning.pipeline import compute_nearest_accuracy
from rasa_audio_intent.training.finetuning.split_encoder import SplitEncoder
from rasa_audio_intent.training.finetuning.trainer import Trainer
from rasa_audio_intent.training.loop import Checkpoint
from rasa_audio_intent.training.manifest import read_manifest

ENCODERS = ("openai/whisper-base.en",)
# Short enough for two cores.
BASE_CONFIG = FinetuningConfig(precision="bfloat16", variations=1, epochs=3)
# A student's run measures its teacher too.
VARIANTS = ("audio-only", "student", "student-contrastive")
# Augmented copies of each sentence in each voice.
BANK_AUGMENTATION_COUNT = 1
EXAMPLE_COUNTS = (1, 2, 5, 10, 20, 30)
CURVE_SAMPLE_COUNT = 5
COLUMNS = {"pooled": "unseen", "noisy": "unseen, noisy", "mix": "mix", "supervised": "own softmax, seen"}

Accuracies = dict[str, float]


@dataclass(frozen=True)
class ExperimentCorpus:
    additional_training: list[LabeledClip]
    bank: list[LabeledClip]
    clean: list[LabeledClip]
    noisy: list[LabeledClip]

    @property
    def seen_intents(self) -> list[str]:
        return sorted({clip.intent for clip in self.bank})[::3]

    def filter_seen_intents(self, clips: list[LabeledClip]) -> list[LabeledClip]:
        seen_intents = self.seen_intents
        return [clip for clip in clips if clip.intent in seen_intents]


@cache
def read_corpus(suites: Path) -> ExperimentCorpus:
    options, suite = Options.from_config({"method": "nearest"}), suites / "assistant"
    suite_examples = read_examples(suite / "nlu.yml")
    # The synthetic suite takes its intents from this file, and an unseen intent must stay out of training.
    suite_intents = {example.intent for example in suite_examples}
    other_examples = [
        example
        for example in read_examples(Path(__file__).with_name("finetune_sentences.yml"))
        if example.intent not in suite_intents
    ]
    synthesized = [
        list_labeled_clips(build_corpus(examples, options, SamplingPolicy()))
        for examples in (other_examples, suite_examples)
    ]
    recorded = [
        list_labeled_clips(build_corpus([], options, SamplingPolicy(), read_manifest(suite / name)))
        for name in ("clean.csv", "noisy.csv")
    ]
    return ExperimentCorpus(*synthesized, *recorded)


class FinetuningExperiment:
    """One encoder and one `FinetuningConfig`."""

    def __init__(self, corpus: ExperimentCorpus, encoder_name: str, config: FinetuningConfig) -> None:
        self.corpus = corpus
        encoder = SplitEncoder(PretrainedModel.from_name(encoder_name, None), config.top_layers, config.precision)
        training_clips, validation_clips = split_train_validation(
            corpus.additional_training + corpus.filter_seen_intents(corpus.bank), 0
        )
        self.trainer = Trainer(encoder, training_clips, validation_clips, config, Options.from_config({}))
        self.bank = self.trainer.build_frame_cache(corpus.bank, BANK_AUGMENTATION_COUNT)
        self.test_frame_caches = (
            self.trainer.build_frame_cache(corpus.clean, 0),
            self.trainer.build_frame_cache(corpus.noisy, 0),
        )

    def evaluate_frozen_encoder(self) -> dict[str, Accuracies]:
        """Evaluate the layer that is served by default, and the last layer."""
        encoder, accuracies = self.trainer.encoder, {}
        depth = encoder.config.num_hidden_layers
        for layer in dict.fromkeys((encoder.pretrained_encoder.layer, depth)):
            untrained = Student(encoder.copy_top_layers(), encoder.dimension, 1)
            del untrained.top.layers[layer - depth + encoder.top_layer_count :]
            rows = [
                self.trainer.compute_pooled_embeddings(untrained, *split).numpy() for split in self._generate_splits()
            ]
            accuracies[f"frozen, layer {layer}"] = self._compute_accuracies(*rows)
        return accuracies

    def train_and_evaluate(self, result_path: Path) -> dict[str, Accuracies]:
        network, accuracies = None, {}
        seen_dataset = self.trainer.build_dataset(self.corpus.filter_seen_intents(self.corpus.clean))
        for variant in self.trainer.config.stages:
            checkpoint = Checkpoint(result_path.with_name(f"{result_path.name}.{variant}"), {})
            network = self.trainer.train_variant(variant, network, checkpoint)
            bank, clean, noisy = (
                self.trainer.compute_layer_embeddings(network, *split) for split in self._generate_splits()
            )
            accuracies[variant] = {
                **self._compute_accuracies(bank["pooled"], clean["pooled"], noisy["pooled"]),
                **{
                    layer: self._compute_accuracy(bank[layer], clean[layer], self.corpus.seen_intents)
                    for layer in NAMED_LAYERS[1:]
                },
                "supervised": self.trainer.compute_supervised_accuracy(network, seen_dataset),
            }
        return accuracies

    def _generate_splits(self) -> Iterator[tuple[FrameCache, np.ndarray]]:
        yield self.bank, np.setdiff1d(self.bank.row_indices, self.bank.original_row_indices)
        yield from ((frame_cache, frame_cache.row_indices) for frame_cache in self.test_frame_caches)

    def _compute_accuracies(self, bank: np.ndarray, clean: np.ndarray, noisy: np.ndarray) -> Accuracies:
        compute_unseen_accuracy = partial(self._compute_accuracy, bank, excluded_intents=self.corpus.seen_intents)
        curve = {}
        for example_count in EXAMPLE_COUNTS:
            text_samples = [self._sample_texts(example_count, seed) for seed in range(CURVE_SAMPLE_COUNT)]
            accuracies = [compute_unseen_accuracy(clean, texts=texts) for texts in text_samples]
            curve[str(example_count)] = float(np.mean(accuracies))
        return {
            "pooled": compute_unseen_accuracy(clean),
            "noisy": compute_unseen_accuracy(noisy),
            "mix": self._compute_accuracy(bank, clean),
            **curve,
        }

    def _sample_texts(self, example_count: int, seed: int) -> set[str]:
        rng, bank = np.random.default_rng(seed), self.corpus.bank
        intents = sorted({clip.intent for clip in bank})
        texts_by_intent = (sorted({clip.text for clip in bank if clip.intent == intent}) for intent in intents)
        return {text for texts in texts_by_intent for text in rng.permutation(texts)[:example_count]}

    def _compute_accuracy(
        self,
        bank_embeddings: np.ndarray,
        query_embeddings: np.ndarray,
        excluded_intents: Sequence[str] = (),
        texts: set[str] | None = None,
    ) -> float:
        """The noisy clips have the same labels as the clean clips, in the same order."""
        bank, queries = np.repeat(np.array(self.corpus.bank), BANK_AUGMENTATION_COUNT), np.array(self.corpus.clean)
        bank_mask = [clip.intent not in excluded_intents and (texts is None or clip.text in texts) for clip in bank]
        query_mask = [clip.intent not in excluded_intents for clip in queries]
        return compute_nearest_accuracy(
            bank[bank_mask], bank_embeddings[bank_mask], queries[query_mask], query_embeddings[query_mask]
        )


def get_result_path(results_directory: Path, encoder_name: str, config: FinetuningConfig | None) -> Path:
    return (
        results_directory / f"{Path(encoder_name).name}-{compute_digest(asdict(config)) if config else 'frozen'}.json"
    )


def load_or_run_experiment(
    args: argparse.Namespace, encoder_name: str, config: FinetuningConfig | None
) -> dict[str, Accuracies]:
    """With `config=None`, evaluate the frozen encoder."""
    path = get_result_path(args.results, encoder_name, config)
    if not path.exists():
        experiment = FinetuningExperiment(
            read_corpus(args.suites), encoder_name, config or replace(BASE_CONFIG, variant="audio-only")
        )
        accuracies = experiment.train_and_evaluate(path) if config else experiment.evaluate_frozen_encoder()
        write_atomically(path, json.dumps(accuracies).encode())
    return json.loads(path.read_bytes())


def collect_table_rows(args: argparse.Namespace, encoder_name: str) -> dict[str, list[Accuracies]]:
    """Return the accuracies of each table row, for each seed."""
    rows = {row: [accuracies] for row, accuracies in load_or_run_experiment(args, encoder_name, None).items()}
    for variant in args.variants:
        for seed in range(args.seeds):
            config = replace(BASE_CONFIG, variant=variant, seed=seed)
            for stage, accuracies in load_or_run_experiment(args, encoder_name, config).items():
                rows.setdefault(stage, []).append(accuracies)
    return rows


def compute_mean_percent(runs: list[Accuracies], key: str) -> float:
    return 100 * float(np.mean([accuracies[key] for accuracies in runs]))


def print_accuracies(encoder_name: str, rows: dict[str, list[Accuracies]]) -> None:
    columns = COLUMNS | {layer: f"unseen, `{layer}`" for layer in NAMED_LAYERS[1:]}
    table = []
    for row, runs in rows.items():
        cells = [f"{compute_mean_percent(runs, key):.1f}" if key in runs[0] else "" for key in columns]
        table.append([row, *cells, ", ".join(f"{100 * accuracies['pooled']:.1f}" for accuracies in runs)])
    print_table([encoder_name, *columns.values(), "unseen, each seed"], table)


def plot_learning_curves(tables: dict[str, dict[str, list[Accuracies]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((4.5 * len(tables), 3.6), tight_layout=True)
    for axes, (encoder_name, rows) in zip(
        figure.subplots(1, len(tables), sharey=True, squeeze=False)[0], tables.items()
    ):
        for row in (next(iter(rows)), *(variant for variant in VARIANTS if variant in rows)):
            axes.plot(
                EXAMPLE_COUNTS,
                [compute_mean_percent(rows[row], str(example_count)) for example_count in EXAMPLE_COUNTS],
                "o-",
                label=row,
            )
        axes.set(title=Path(encoder_name).name, xlabel="examples per intent", ylabel="% accuracy on unseen intents")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suites_argument(parser)
    parser.add_argument("--encoders", nargs="+", default=ENCODERS, metavar="MODEL")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--seeds", type=int, default=1, help="the number of training runs per variant")
    parser.add_argument("--results", type=Path, help="default: a directory under benchmarks/results")
    parser.add_argument("--plot", type=Path, help="default: examples_per_intent.png in the results directory")
    args = parser.parse_args()
    args.results = args.results or get_results_directory("finetune", args.suites)
    tables = {encoder_name: collect_table_rows(args, encoder_name) for encoder_name in args.encoders}
    for encoder_name, rows in tables.items():
        print_accuracies(encoder_name, rows)
    plot_learning_curves(tables, args.plot or args.results / "examples_per_intent.png")


if __name__ == "__main__":
    main()
