"""Reads test cases in Rasa Pro's `test_cases` format. It works on YAML nodes, which have line numbers."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from rasa_audio_intent.calls.transport import DTMF_DIGITS
from rasa_audio_intent.e2e.cases import (
    AUDIO,
    BOT,
    KEYS,
    SILENCE,
    SLOT_WAS_NOT_SET,
    SLOT_WAS_SET,
    USER,
    UTTER,
    ConversationCase,
    Exchange,
    Expectation,
    InputStep,
    SlotValue,
)
from rasa_audio_intent.errors import AudioIntentError, format_suggestion
from rasa_audio_intent.training.manifest import resolve_audio_path

MAX_SILENCE_SECONDS = 600
_INPUT_TYPES = (USER, AUDIO, KEYS, SILENCE)
_STEP_TYPES = (*_INPUT_TYPES, BOT, UTTER, SLOT_WAS_SET, SLOT_WAS_NOT_SET)
_OTHER_RASA_KEYS = {"nlu", "responses", "rules", "stories"}
_UNSUPPORTED_KEY_REMEDIES = {
    "assertions": "Write each assertion as a step: bot, utter, slot_was_set or slot_was_not_set.",
    "stub_custom_actions": "Run the action server, and name it in endpoints.yml.",
    "metadata": "A call has the same metadata in every turn, so put `metadata` on the test case.",
}


class CaseFileError(AudioIntentError):
    """A file of test cases is malformed, or names something that the bot lacks."""

    def __init__(self, path: Path, line_number: int | None, message: str) -> None:
        super().__init__(f"{path}{f', line {line_number}' if line_number else ''}: {message}")


def read_cases(path: Path) -> list[ConversationCase]:
    """Return at least one case. A directory is searched recursively, and Rasa's other YAML files are skipped."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in (".yml", ".yaml"))
    else:
        files = [path]
    cases = [case for file in files for case in _CaseFileReader(file).read_cases()]
    if not cases:
        raise CaseFileError(path, None, "there are no test cases. List them under the key `test_cases`.")
    return cases


class _CaseFileReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        # YAML 1.2, as in Rasa: `yes` and `4:30` are strings.
        self._yaml = YAML(typ="safe", pure=True)

    def read_cases(self) -> Iterator[ConversationCase]:
        for document in self._compose_documents():
            if _is_empty(document) or (
                isinstance(document, MappingNode)
                and any(str(key.value) in _OTHER_RASA_KEYS for key, _ in document.value)
            ):
                continue
            fields = self._read_fields(document, ("test_cases", "fixtures", "metadata", "version"))
            fixtures, metadata = (self._read_definitions(fields.get(key)) for key in ("fixtures", "metadata"))
            for node in self._read_list(fields.get("test_cases")):
                yield self._read_case(node, fixtures, metadata)

    def _compose_documents(self) -> list[Node]:
        try:
            return list(self._yaml.compose_all(self._path.read_bytes()))
        except OSError as error:
            raise CaseFileError(self._path, None, f"can't read the file: {error.strerror}.") from error
        except ReaderError as error:
            line_number = self._path.read_bytes()[: error.position].count(b"\n") + 1
            raise CaseFileError(self._path, line_number, f"{error.reason}. Save the file as UTF-8 text.") from error
        except MarkedYAMLError as error:
            context = (
                f" {error.context} that starts on line {error.context_mark.line + 1}" if error.context_mark else ""
            )
            message = f"invalid YAML: {error.problem}{context}. Use plain spaces, and quote text that has `: `."
            raise CaseFileError(self._path, error.problem_mark.line + 1, message) from error

    def _read_case(self, node: Node, fixtures: dict[str, dict], metadata: dict[str, dict]) -> ConversationCase:
        fields = self._read_fields(node, ("test_case", "steps", "fixtures", "metadata"))
        if "test_case" not in fields or not self._read_list(fields.get("steps")):
            raise self._build_error(node, "a test case needs `test_case: NAME` and a list of `steps`.")
        exchanges = [Exchange(None)]
        for step in self._read_list(fields["steps"]):
            step_fields = self._read_fields(step, _STEP_TYPES)
            if len(step_fields) != 1:
                raise self._build_error(step, f"a step has one key, not {len(step_fields)}. Start each step with `- `.")
            [(step_type, value)] = step_fields.items()
            if step_type in _INPUT_TYPES:
                exchanges.append(Exchange(self._read_input_step(step_type, value, _get_line_number(step))))
            else:
                exchanges[-1].expectations.extend(self._read_expectations(step_type, value, _get_line_number(step)))
        return ConversationCase(
            self._read_text(fields["test_case"]),
            self._path,
            _get_line_number(node),
            exchanges,
            self._merge_definitions(fields.get("fixtures"), fixtures),
            self._merge_definitions(fields.get("metadata"), metadata),
        )

    def _read_input_step(self, step_type: str, node: Node, line_number: int) -> InputStep:
        value = self._read_text(node)
        if step_type == AUDIO:
            try:
                value = str(resolve_audio_path(node.value.strip(), self._path.parent))
            except ValueError as error:
                raise self._build_error(node, str(error)) from error
        elif step_type == KEYS:
            value = value.replace(" ", "")
            if not DTMF_DIGITS.issuperset(value):
                raise self._build_error(node, f"`keys` takes only 0-9, *, # and A-D, not {value!r}.")
        elif step_type == SILENCE:
            if not (re.fullmatch(r"\d*\.?\d+", value) and 0 < float(value) <= MAX_SILENCE_SECONDS):
                message = f"`silence` takes seconds, above 0 and up to {MAX_SILENCE_SECONDS}, not {value!r}."
                raise self._build_error(node, message)
        elif not any(map(str.isalnum, value)):
            raise self._build_error(node, f"{value!r} has no word to speak. Use `silence: SECONDS`.")
        return InputStep(step_type, value, line_number)

    def _read_expectations(self, step_type: str, node: Node, line_number: int) -> Iterator[Expectation]:
        if step_type in (BOT, UTTER):
            yield Expectation(step_type, self._read_text(node), line_number)
            return
        if not (entries := self._read_list(node)):
            raise CaseFileError(self._path, line_number, f"`{step_type}` needs a list of slots.")
        for entry in entries:
            if isinstance(entry, ScalarNode):
                yield Expectation(step_type, self._read_text(entry), _get_line_number(entry))
                continue
            for name, value_node in self._read_fields(entry).items():
                value = self._construct_value(value_node)
                text = _normalize_text(value_node.value) if isinstance(value_node, ScalarNode) else str(value)
                yield Expectation(step_type, name, _get_line_number(entry), SlotValue(value, text))

    def _read_definitions(self, node: Node | None) -> dict[str, dict]:
        """Read the top-level `fixtures` or `metadata`: by name, a mapping or a list of mappings."""
        return {
            name: {
                key: self._construct_value(value)
                for mapping in self._read_list(definition)
                for key, value in self._read_fields(mapping).items()
            }
            for entry in self._read_list(node)
            for name, definition in self._read_fields(entry).items()
        }

    def _merge_definitions(self, node: Node | None, definitions: dict[str, dict]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for entry in self._read_list(node):
            if (name := self._read_text(entry)) not in definitions:
                raise self._build_error(entry, f"{name!r} is not defined at the top level of this file.")
            values |= definitions[name]
        return values

    def _read_fields(self, node: Node, allowed_keys: Collection[str] = ()) -> dict[str, Node]:
        if not isinstance(node, MappingNode):
            keys = f", with one of the keys {', '.join(allowed_keys)}" if allowed_keys else ""
            raise self._build_error(node, f"expected `key: value`{keys}.")
        fields = {}
        for key_node, value in node.value:
            key = self._read_text(key_node)
            if key in fields:
                raise self._build_error(key_node, f"the key {key!r} is repeated. Start each list item with `- `.")
            if allowed_keys and key not in allowed_keys:
                remedy = _UNSUPPORTED_KEY_REMEDIES.get(key) or format_suggestion(key, allowed_keys)
                raise self._build_error(key_node, f"the key {key!r} is not supported here. {remedy}")
            if _is_empty(value):
                # The parser puts an omitted value at the next token, which may be on a later line.
                value.start_mark = key_node.start_mark
            fields[key] = value
        return fields

    def _read_list(self, node: Node | None) -> list[Node]:
        """A single item need not be written as a list."""
        return [] if node is None or _is_empty(node) else node.value if isinstance(node, SequenceNode) else [node]

    def _read_text(self, node: Node) -> str:
        if not (isinstance(node, ScalarNode) and (text := _normalize_text(node.value))):
            raise self._build_error(node, "expected text. Quote text that starts with `#`, `{` or `[`.")
        return text

    def _construct_value(self, node: Node) -> Any:
        with suppress(YAMLError, ValueError):
            return self._yaml.constructor.construct_document(node)
        raise self._build_error(node, "the value is not valid YAML. Quote it.")

    def _build_error(self, node: Node, message: str) -> CaseFileError:
        return CaseFileError(self._path, _get_line_number(node), message)


def _get_line_number(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.value


def _normalize_text(text: str) -> str:
    return " ".join(normalize("NFC", text).split())
