"""`rasa-audio test` on the example bot, which this package has already trained."""

from xml.etree import ElementTree

import pytest

from rasa_audio_intent.cli import main
from rasa_audio_intent.cli.models import load_agent
from tests.bots import change_directory

FAILING_CASES_YAML = """\
fixtures:
  - large:
      - size: large
test_cases:
  - test_case: recording and fixture
    fixtures: [large]
    steps:
      - audio: order.wav
      - utter: utter_ask_name
  - test_case: wrong question
    steps:
      - user: Could I get a hot chocolate, please?
      - utter: utter_ask_name
      - user: Maria.
  - test_case: input after the hang-up
    steps:
      - user: /goodbye
      - keys: "1"
  - test_case: silence below the configured timeout
    steps:
      - silence: 20
      - utter: utter_still_there
"""


@pytest.fixture(scope="module")
def run_test_command(model_path):
    """The model is loaded once for this module."""
    agent = load_agent(model_path)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("rasa_audio_intent.cli.test.load_agent", lambda *_: agent)
        yield lambda *arguments: main(["test", str(model_path), *arguments])


@pytest.mark.parametrize(
    ("arguments", "case_count"), [([], 20), (["--telephone", "--snr", "20", "-k", "order ahead"], 2)]
)
def test_spoken_tests_of_the_example_bot_pass(arguments, case_count, run_test_command, example_bot_directory, capsys):
    with change_directory(example_bot_directory):
        exit_code = run_test_command("tests", *arguments)
    output = capsys.readouterr().out
    assert exit_code == 0, output
    assert output.splitlines()[-1].startswith(f"{case_count} passed, 0 failed")


def test_failures_have_a_repeatable_diff_and_junit_xml(run_test_command, synthesize_clip, tmp_path, capsys):
    (tmp_path / "cases.yml").write_text(FAILING_CASES_YAML)
    (tmp_path / "credentials.yml").write_text("rasa_audio_intent.AudioInput:\n  silence_timeout_seconds: 30\n")
    (tmp_path / "order.wav").write_bytes(synthesize_clip("Could I get a hot chocolate, please?").to_bytes())
    outputs = []
    with change_directory(tmp_path):
        for _ in range(2):
            assert run_test_command("cases.yml", "--snr", "15", "--junit", "out/junit.xml") == 1
            outputs.append(capsys.readouterr().out.rpartition(" s of calls")[0])
    assert outputs[0] == outputs[1]
    passed, wrong_question, after_hang_up, silence = ElementTree.parse(tmp_path / "out/junit.xml").iter("testcase")
    assert passed.find("failure") is None
    assert wrong_question.find("failure").get("message") == "cases.yml:13: expected utter: utter_ask_name"
    assert (diff := wrong_question.find("failure").text) in outputs[0]
    for expected_line in (
        "  user: Could I get a hot chocolate, please?\n    intent    order (",
        "    entities  drink: hot chocolate\n",
        "- utter: utter_ask_name\n+ utter: utter_ask_size\n",
    ):
        assert expected_line in diff
    assert "Maria" not in diff
    assert after_hang_up.find("failure").get("message") == "cases.yml:18: the call has ended, with reason 'bot'"
    assert silence.find("failure").text.endswith("- utter: utter_still_there\n+ (no response)")
