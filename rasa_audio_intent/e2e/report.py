"""Formats the outcomes of test conversations as a diff and as JUnit XML."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from rasa_audio_intent.e2e.results import CaseOutcome, ExchangeResult, Observation
from rasa_audio_intent.evaluation.parse_format import format_parse

# XML 1.0 has no representation for these characters, not even an escape.
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def format_title(outcome: CaseOutcome) -> str:
    return f"{outcome.case.name} [{outcome.voice}]"


def format_failure(outcome: CaseOutcome) -> str:
    """Return the failing step's location and the reason, in one line."""
    result = outcome.exchange_results[-1]
    if result.observation.errors:
        line_number, reason = (result.exchange.input_step or outcome.case).line_number, result.observation.errors[0]
    else:
        line_number, reason = result.unmet_expectations[0].line_number, f"expected {result.unmet_expectations[0]}"
    return f"{outcome.case.path}:{line_number}: {reason}"


def format_diff(outcome: CaseOutcome) -> str:
    """Return the conversation up to its failure. `-` marks an unmet expectation, and `+` what happened instead."""
    return "\n".join(line for result in outcome.exchange_results for line in _format_exchange(result))


def render_junit_xml(outcomes: Sequence[CaseOutcome]) -> bytes:
    root = ElementTree.Element("testsuites", _count_outcomes(outcomes))
    for path in dict.fromkeys(outcome.case.path for outcome in outcomes):
        file_outcomes = [outcome for outcome in outcomes if outcome.case.path == path]
        suite = ElementTree.SubElement(root, "testsuite", _count_outcomes(file_outcomes), name=str(path))
        for outcome in file_outcomes:
            attributes = {
                "name": format_title(outcome),
                "classname": path.stem,
                "file": str(path),
                "line": str(outcome.case.line_number),
                "time": f"{outcome.elapsed_seconds:.3f}",
            }
            element = ElementTree.SubElement(suite, "testcase", attributes)
            if not outcome.is_passed:
                ElementTree.SubElement(element, "failure", message=format_failure(outcome)).text = format_diff(outcome)
    ElementTree.indent(root)
    return _INVALID_XML_PATTERN.sub("\ufffd", ElementTree.tostring(root, "unicode")).encode()


def _count_outcomes(outcomes: Sequence[CaseOutcome]) -> dict[str, str]:
    return {
        "tests": str(len(outcomes)),
        "failures": str(sum(not outcome.is_passed for outcome in outcomes)),
        "errors": "0",
        "time": f"{sum(outcome.elapsed_seconds for outcome in outcomes):.3f}",
    }


def _format_exchange(result: ExchangeResult) -> list[str]:
    exchange, observation, unmet_expectations = result.exchange, result.observation, result.unmet_expectations
    lines = [f"  {exchange.input_step}"] if exchange.input_step else []
    for parse in observation.parses:
        # Typed input has no `audio`, and a sensitive answer has no text either.
        if not result.is_passed and "audio" in parse:
            lines += [f"  {line}" for line in format_parse(parse)]
        elif parse.get("text"):
            lines.append(f"    text      {parse['text']}")
    lines += [f"{'-' if entry in unmet_expectations else ' '} {entry}" for entry in exchange.expectations]
    return lines if result.is_passed else lines + [f"+ {line}" for line in _format_observation(observation)]


def _format_observation(observation: Observation) -> list[str]:
    lines = []
    for response in observation.responses:
        lines += [f"utter: {response.name}"] * bool(response.name) + [f"bot: {response.text}"] * bool(response.text)
    lines = lines or ["(no response)"]
    lines += dict.fromkeys(f"slot_was_set: {name}: {value}" for name, value in observation.slot_events)
    return lines + [f"error: {error}" for error in observation.errors]
