"""Maps the `method` option to its implementation. No other module selects code by that option."""

from importlib import import_module

from rasa_audio_intent.classification.methods.base import IntentMethod
from rasa_audio_intent.options import Options

# Each key is also the name of a module in this package, which is imported on first use.
_METHOD_CLASS_NAMES = {
    "fused": "FusedMethod",
    "nearest": "NearestMethod",
    "linear": "LinearMethod",
    "tcn": "TcnMethod",
    "svm": "SvmMethod",
    "forest": "ForestMethod",
}


def get_method(options: Options) -> IntentMethod:
    class_name = _METHOD_CLASS_NAMES[options.method]
    return getattr(import_module(f"{__package__}.{options.method}"), class_name)(options)
