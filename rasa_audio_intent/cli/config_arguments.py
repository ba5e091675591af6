"""Converts a dataclass of training settings to command-line flags, and the parsed flags back to the dataclass."""

import argparse
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from rasa_audio_intent.options import Config, build_config, get_choices


def add_config_arguments(parser: argparse.ArgumentParser, config_class: Any, help_texts: Mapping[str, str]) -> None:
    """Add one flag per field. If a field's default is empty or zero, its entry in `help_texts` must explain it."""
    choices = get_choices(config_class)
    for field in fields(config_class):
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            type=type(field.default),
            default=field.default,
            choices=choices.get(field.name),
            help=help_texts[field.name] + " (default: %(default)s)" * bool(field.default),
        )


def build_config_from_arguments(args: argparse.Namespace, config_class: type[Config]) -> Config:
    values = {field.name: getattr(args, field.name) for field in fields(config_class)}  # type: ignore[arg-type]
    return build_config(config_class, values)
