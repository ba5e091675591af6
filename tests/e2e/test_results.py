from xml.etree import ElementTree

import pytest

from rasa_audio_intent.e2e.reader import CaseFileError, read_cases
from rasa_audio_intent.e2e.report import render_junit_xml
from rasa_audio_intent.e2e.results import CaseOutcome, ExchangeResult, Observation, Response, check_names

OBSERVATION = Observation(
    responses=[Response("utter_faq/hours", "We're open  <daily>.\x01"), Response(None, "It's done.")],
    slot_events=[("zip_code", "02134"), ("name", "Maria"), ("count", 2.0), ("confirmed", False), ("size", None)],
)


@pytest.fixture
def read_case(tmp_path):
    def read_step(step):
        (path := tmp_path / "cases.yml").write_text(f"test_cases:\n- test_case: a & b\n  steps:\n  - {step}\n")
        return read_cases(path)[0]

    return read_step


@pytest.mark.parametrize(
    ("step", "is_passed"),
    [
        ("utter: utter_faq/hours", True),
        ("utter: utter_faq", True),
        ("utter: utter_faq/menu", False),
        ("bot: IT’S done.", True),
        ("bot: It's", False),
        ("slot_was_set: [zip_code: 02134, name: maria, count: 2, confirmed: false, size: null]", True),
        ("slot_was_set: [zip_code: 2134]", False),
        ("slot_was_set: [confirmed: true]", False),
        ("slot_was_set: [confirmed]", True),
        ("slot_was_set: [size]", False),
        ("slot_was_not_set: [size, drink, name: Mario]", True),
        ("slot_was_not_set: [name]", False),
    ],
)
def test_expectation_is_compared_with_observation(step, is_passed, read_case):
    assert ExchangeResult(read_case(step).exchanges[0], OBSERVATION).is_passed == is_passed


@pytest.mark.parametrize(
    ("step", "expected_error"),
    [("slot_was_not_set: [nmae]", "no slot 'nmae'. Did you mean 'name'"), ("utter: utter_fak", "no response")],
)
def test_name_that_the_domain_lacks_is_an_error(step, expected_error, read_case):
    with pytest.raises(CaseFileError, match=f"line 4: the domain has {expected_error}"):
        check_names(read_case(step), ["utter_faq/hours"], ["name"])


def test_junit_xml_counts_failures_and_keeps_markup_as_text(read_case):
    cases = [read_case("utter: utter_faq"), read_case("bot: Closed.")]
    outcomes = [CaseOutcome(case, "voice", [ExchangeResult(case.exchanges[0], OBSERVATION)], 1, 1) for case in cases]
    [suite] = ElementTree.fromstring(render_junit_xml(outcomes))
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [(element.get("name"), len(element)) for element in suite] == [("a & b [voice]", 0), ("a & b [voice]", 1)]
    failure = suite.find("testcase/failure")
    assert failure.get("message").endswith("cases.yml:4: expected bot: Closed.")
    assert failure.text.startswith("- bot: Closed.\n+ utter: utter_faq/hours\n+ bot: We're open  <daily>.")
