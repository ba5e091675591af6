"""The fine-tuning data, which is recordings and synthesized examples, and its validation split."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.training.corpus import Corpus

VALIDATION_FRACTION = 0.1
# With fewer distinct texts than this, holding one out would remove too much of an intent's acoustic coverage.
_MIN_DISTINCT_TEXTS = 4


@dataclass(frozen=True)
class LabeledClip:
    """A clip with its labels. The samples are read lazily, so a corpus need not fit in memory."""

    key: str  # changes whenever the audio does
    intent: str
    text: str  # empty if unknown
    read_samples: Callable[[], np.ndarray] = field(compare=False, repr=False)


def list_labeled_clips(corpus: Corpus) -> list[LabeledClip]:
    """Exclude the clips of `FALLBACK_INTENT`, which have no common features to learn."""
    labeled_sources = ((source, corpus.examples[source.example_index]) for source in corpus.source_clips)
    clips = (
        LabeledClip(source.key, example.intent, example.text, source.read_samples)
        for source, example in labeled_sources
        if example.intent != FALLBACK_INTENT
    )
    return list(dict.fromkeys(clips))


def split_train_validation(clips: Sequence[LabeledClip], seed: int) -> tuple[list[LabeledClip], list[LabeledClip]]:
    """Return the training clips and the validation clips.

    An intent with at least `_MIN_DISTINCT_TEXTS` texts is split by text, and any other by clip.
    """
    clips_by_intent = defaultdict(list)
    for clip in clips:
        clips_by_intent[clip.intent].append(clip)
    rng = np.random.default_rng(seed)
    training_clips: list[LabeledClip] = []
    validation_clips: list[LabeledClip] = []
    for intent_clips in clips_by_intent.values():
        group_keys = [clip.text.casefold() or clip.key for clip in intent_clips]
        if len(set(group_keys)) < _MIN_DISTINCT_TEXTS:
            group_keys = [clip.key for clip in intent_clips]
        distinct_keys = sorted(set(group_keys))
        validation_count = min(len(distinct_keys) - 1, max(1, round(VALIDATION_FRACTION * len(distinct_keys))))
        validation_keys = set(rng.permutation(distinct_keys)[:validation_count])
        for clip, group_key in zip(intent_clips, group_keys):
            (validation_clips if group_key in validation_keys else training_clips).append(clip)
    return training_clips, validation_clips
