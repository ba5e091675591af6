import json
import re
from dataclasses import asdict
from typing import Literal

import pytest
from pydantic import StrictStr, conint
from pydantic.dataclasses import dataclass
from ruamel.yaml import YAML

from rasa_audio_intent.errors import AudioIntentError, OptionError
from rasa_audio_intent.options import Options, build_config
from tests.classification.conftest import build_test_bank


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"metod": "nearest"}, "Did you mean 'method'?"),
        ({"method": "neares"}, "Did you mean 'nearest'?"),
        ({"synthesizer": "Polly"}, "Did you mean 'polly'?"),
        ({"rejection": 50}, "from 0 to 1"),
        ({"rejection": True}, "must be a number"),
        ({"voices": [1]}, "list of names"),
        ({"layer": 7, "method": "nearest"}, "from 1 to 6"),
        ({"encoder": "./no/such/directory"}, "Check the name or path"),
        ({"recognizer": "sentence-transformers/all-mpnet-base-v2"}, "must be a Whisper model"),
        ({"language": "de", "recognizer": "openai/whisper-base.en"}, "supports only English"),
        ({"language": "sw", "method": "svm"}, "no default Piper voice for language 'sw'"),
    ],
)
def test_invalid_option_error_names_cause(config, message):
    with pytest.raises(AudioIntentError, match=re.escape(message)):
        build_test_bank(**config)


@pytest.mark.parametrize("language", ["de", "pt-BR", "zh_CN"])
def test_non_english_language_selects_multilingual_models(language):
    for options in (Options.from_config({}, language), Options.from_config({"language": language}, "en")):
        assert options.encoder == options.recognizer == "openai/whisper-base"
        assert "multilingual" in options.sentence_encoder


@dataclass(frozen=True)
class ExampleConfig:
    mode: Literal["fast", "exact"] = "fast"
    path: StrictStr | None = None
    epochs: conint(strict=True, gt=0) = 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epoch": 2}, "Unknown option 'epoch' of Example. Did you mean 'epochs'?"),
        ({"mode": "exakt"}, "Unknown mode 'exakt' of Example. Did you mean 'exact'?"),
        ({"path": 3}, "Option 'path' of Example must be a string, not 3."),
        ({"epochs": "2"}, "Option 'epochs' of Example must be an integer, not '2'."),
        ({"epochs": 0}, "Option 'epochs' of Example has the invalid value 0: ensure this value is greater than 0."),
    ],
)
def test_build_config_names_option_owner_and_value(values, message):
    with pytest.raises(OptionError, match=re.escape(message)):
        build_config(ExampleConfig, values, "Example")


def test_null_selects_default_but_does_not_hide_unknown_name():
    assert Options.from_config({"method": None}) == Options.from_config({})
    with pytest.raises(OptionError, match="Unknown option 'metod'"):
        Options.from_config({"metod": None})


@pytest.mark.parametrize("rejection", ["1", "0.25"])
def test_yaml_scalars_are_serialized_without_conversion(rejection):
    yaml = YAML()
    yaml.preserve_quotes = True
    options = Options.from_config(yaml.load(f'{{method: "svm", layer: "3", voices: "a", rejection: {rejection}}}'))
    serialized_options = json.dumps(asdict(options))
    for expected_entry in ('"method": "svm"', '"layer": "3"', '"voices": ["a"]', f'"rejection": {rejection},'):
        assert expected_entry in serialized_options
    assert Options.from_config(json.loads(serialized_options)) in {options}
