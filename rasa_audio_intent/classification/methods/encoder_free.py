"""Shared code of the methods that compute their own features from the waveform."""

from rasa_audio_intent.options import Options
from rasa_audio_intent.training.corpus import SamplingPolicy


class EncoderFreeMethod:
    """Implements the model handling of `IntentMethod`. Subclasses add `train_parameters` and `load_scorer`."""

    # Without pretrained features, a method needs more synthesized rows: twice the default.
    sampling_policy = SamplingPolicy(oversampled_augmentation_count=8, default_augmentation_count=6)

    def __init__(self, options: Options) -> None:
        self._options = options

    def load_encoder(self) -> None:
        return None

    def get_model_identities(self) -> dict[str, str]:
        return {}

    def download_models(self) -> None:
        """Do nothing, because the method uses no pretrained model."""
