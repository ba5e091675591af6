"""Shared code of `method: svm` and `method: forest`: classifiers on spectral block features."""

import logging
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import IntentScores, MethodParameters
from rasa_audio_intent.classification.methods.encoder_free import EncoderFreeMethod
from rasa_audio_intent.classification.methods.spectral_features import compute_block_features
from rasa_audio_intent.classification.methods.transcript_free import TranscriptFreeScorer
from rasa_audio_intent.errors import OptionError
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus

logger = logging.getLogger(__name__)

StageArrays = Mapping[str, np.ndarray]

_PCA_COMPONENT_COUNT = 80
_MAX_FOLD_COUNT = 5


class SpectralScorer(TranscriptFreeScorer):
    def __init__(
        self, bank: ExampleBank, compute_probabilities: Callable[[StageArrays, np.ndarray], np.ndarray]
    ) -> None:
        super().__init__(bank)
        self._compute_probabilities = compute_probabilities
        self._arrays = bank.method_arrays
        self._stages: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in self._arrays.items():
            stage_name, _, array_name = key.rpartition("/")
            self._stages[stage_name][array_name] = array

    def _score_speech(self, analysis: ClipAnalysis) -> IntentScores:
        features = (compute_block_features(analysis.speech.samples) - self._arrays["centre"]) @ self._arrays["axes"]
        probabilities = np.zeros(len(self._arrays["objects"]))
        group_stage = self._stages["object"]
        for group_id, group_probability in zip(group_stage["classes"], self._run_stage(group_stage, features)):
            intent_stage = self._stages[str(group_id)]
            probabilities[intent_stage["classes"]] = group_probability * self._run_stage(intent_stage, features)
        return IntentScores(probabilities, 1.0)

    def _run_stage(self, stage: StageArrays, features: np.ndarray) -> np.ndarray:
        return self._compute_probabilities(stage, features) if len(stage["classes"]) > 1 else np.ones(1)


class SpectralMethod(EncoderFreeMethod, ABC):
    """A subclass supplies a scikit-learn estimator, its conversion to arrays, and numpy inference on those arrays."""

    parameter_grid: ClassVar[Mapping[str, Sequence[Any]]]

    @staticmethod
    @abstractmethod
    def create_estimator(is_grid_search: bool = False) -> Any:
        """Return an unfitted estimator. With `is_grid_search`, it need not predict probabilities."""

    @staticmethod
    @abstractmethod
    def export_arrays(estimator: Any) -> dict[str, np.ndarray]:
        """Convert a fitted estimator to the arrays that `compute_probabilities` reads."""

    @staticmethod
    @abstractmethod
    def compute_probabilities(arrays: StageArrays, features: np.ndarray) -> np.ndarray:
        """Return the probability of each class for one feature vector."""

    def train_parameters(self, corpus: Corpus, vocabulary: Vocabulary) -> MethodParameters:
        """Fit a first stage that predicts a group of intents, and for each group a stage that predicts the intent.

        Without `two_stage`, all intents are in one group, so the first stage is trivial. The stored keys call a
        group an "object".
        """
        intents, labels, speaker_ids = corpus.intents, corpus.labels, corpus.speaker_ids
        intent_groups = group_intents_by_prefix(intents) if self._options.two_stage else np.zeros(len(intents), int)
        waveforms = track_progress(corpus.generate_waveforms(), "Computing spectral features", len(labels))
        block_features = np.stack([compute_block_features(samples) for samples in waveforms])
        mean, axes = _fit_projection(block_features)
        features = (block_features - mean) @ axes
        row_groups = intent_groups[labels]
        stages = {"object": self._fit_stage(features, row_groups, speaker_ids)}
        for group_id in np.unique(row_groups):
            row_mask = row_groups == group_id
            stages[str(group_id)] = self._fit_stage(features[row_mask], labels[row_mask], speaker_ids[row_mask])
        arrays = {
            f"{stage_name}/{array_name}": array
            for stage_name, stage in stages.items()
            for array_name, array in stage.items()
        }
        arrays |= {"centre": mean, "axes": axes, "objects": intent_groups}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return MethodParameters(arrays, corpus.recorded_examples)

    def load_scorer(self, bank: ExampleBank) -> SpectralScorer:
        return SpectralScorer(bank, self.compute_probabilities)

    def _fit_stage(self, features: np.ndarray, labels: np.ndarray, speaker_ids: np.ndarray) -> dict[str, np.ndarray]:
        from sklearn.model_selection import GridSearchCV

        classes = np.unique(labels)
        if len(classes) == 1:
            return {"classes": classes}
        estimator = self.create_estimator()
        if self._options.grid_search:
            folds = _split_folds(labels, speaker_ids)
            search = GridSearchCV(self.create_estimator(is_grid_search=True), self.parameter_grid, cv=folds)
            search.set_params(refit=False).fit(features, labels)
            accuracy_percent = 100 * search.best_score_
            logger.info("Grid search chose %s: %.1f%% on held-out folds.", search.best_params_, accuracy_percent)
            estimator.set_params(**search.best_params_)
        return {"classes": classes, **self.export_arrays(estimator.fit(features, labels))}


def group_intents_by_prefix(intents: Sequence[str]) -> np.ndarray:
    """Return each intent's group id, which is the same for `volume_increase` and `volume_decrease`."""
    prefixes, group_ids = np.unique([re.split(r"[_/.-]", intent)[0] for intent in intents], return_inverse=True)
    if len(prefixes) == len(intents):
        raise OptionError(
            "`two_stage` needs intents whose names share a prefix, like volume_increase and volume_decrease. "
            "Rename the intents, or remove the option."
        )
    return group_ids


def _fit_projection(block_features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and axes of standardization and PCA as one affine map, whose output has a total variance of 1."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(block_features)
    pca = PCA(min(_PCA_COMPONENT_COUNT, len(block_features)), random_state=0)
    total_deviation = np.sqrt(pca.fit_transform(scaler.transform(block_features)).var(axis=0).sum()) or 1.0
    return scaler.mean_.astype(np.float32), (pca.components_ / scaler.scale_ / total_deviation).T.astype(np.float32)


def _split_folds(labels: np.ndarray, speaker_ids: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split by speaker if possible, because augmentations of one source clip would leak between folds."""
    from sklearn.model_selection import GroupKFold, StratifiedKFold

    classes, row_counts = np.unique(labels, return_counts=True)
    if all(len(np.unique(speaker_ids[labels == label])) > 1 for label in classes):
        return list(GroupKFold(min(_MAX_FOLD_COUNT, len(np.unique(speaker_ids)))).split(labels, labels, speaker_ids))
    if row_counts.min() < 2:
        raise OptionError("`grid_search` needs at least two clips of each intent. Add some, or remove the option.")
    fold_count = min(_MAX_FOLD_COUNT, row_counts.min())
    return list(StratifiedKFold(fold_count, shuffle=True, random_state=0).split(labels, labels))
