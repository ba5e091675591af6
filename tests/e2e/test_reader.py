import pytest

from rasa_audio_intent.e2e.reader import CaseFileError, read_cases

CASES_YAML = """\
fixtures:
  - member:
      - tier: gold
      - visits: 3
metadata:
  - mobile:
      from: "+12025550100"
test_cases:
  - test_case: Café order
    fixtures: [member]
    metadata: mobile
    steps:
      - utter: utter_welcome
      - user: yes
      - slot_was_set:
          - name
          - zip_code: 02134
          - confirmed: true
      - keys: 012#
      - silence: 2.5
      - audio: clips\\one.wav
      - bot: >
          Two
          lines.
"""


def write_cases(directory, data):
    (directory / "clips").mkdir()
    (directory / "clips" / "one.wav").touch()
    (path := directory / "cases.yml").write_bytes(data)
    return path


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_steps_keep_their_text_and_line_numbers(encoding, newline, tmp_path):
    [case] = read_cases(write_cases(tmp_path, CASES_YAML.replace("\n", newline).encode(encoding)))
    assert (case.name, case.line_number) == ("Café order", 9)
    assert (case.initial_slots, case.metadata) == ({"tier": "gold", "visits": 3}, {"from": "+12025550100"})
    assert [(step.line_number, str(step)) for step in case.input_steps] == [
        (14, "user: yes"),
        (19, "keys: 012#"),
        (20, "silence: 2.5"),
        (21, f"audio: {tmp_path}/clips/one.wav"),
    ]
    assert [list(map(str, exchange.expectations)) for exchange in case.exchanges] == [
        ["utter: utter_welcome"],
        ["slot_was_set: name", "slot_was_set: zip_code: 02134", "slot_was_set: confirmed: true"],
        [],
        [],
        ["bot: Two lines."],
    ]


@pytest.mark.parametrize(
    ("original", "replacement", "line_number", "expected_error"),
    [
        ("test_cases:", "test_case:", 8, "Did you mean 'test_cases'"),
        ("- user: yes", "- usr: yes", 14, "Did you mean 'user'"),
        ("- user: yes", "- user:", 14, "expected text"),
        ("- user: yes", "- user: '...'", 14, "no word to speak"),
        ("- user: yes", "- user yes", 14, "expected `key: value`"),
        ("- user: yes", "- user: note: this", 14, "invalid YAML"),
        ("      - user: yes", "\t- user: yes", 14, "Use plain spaces"),
        ("- user: yes", "- user: yes\n        user: no", 15, "is repeated"),
        ("- user: yes", "- user: yes\n        bot: no", 14, "one key, not 2"),
        ("- user: yes", "- user: yes\n        assertions: []", 15, "Write each assertion as a step"),
        ("- user: yes", "- slot_was_not_set:", 14, "needs a list of slots"),
        ("012#", "#", 19, "expected text"),
        ("012#", "1x", 19, "only 0-9"),
        ("2.5", "2,5", 20, "takes seconds"),
        ("one.wav", "two.wav", 21, "there is no file"),
        ("[member]", "[guest]", 10, "'guest' is not defined"),
        ("true", "!!python/name:os.system x", 18, "not valid YAML"),
    ],
)
def test_malformed_file_is_reported_with_its_line(original, replacement, line_number, expected_error, tmp_path):
    path = write_cases(tmp_path, CASES_YAML.replace(original, replacement).encode())
    with pytest.raises(CaseFileError) as error:
        read_cases(path)
    assert str(error.value).startswith(f"{path}, line {line_number}: ")
    assert expected_error in str(error.value)


def test_file_that_is_not_utf8_is_reported_with_its_line(tmp_path):
    with pytest.raises(CaseFileError, match=r"line 9: .* UTF-8"):
        read_cases(write_cases(tmp_path, CASES_YAML.encode("cp1252")))


def test_directory_skips_test_stories_and_needs_a_case(tmp_path):
    (tmp_path / "test_stories.yml").write_text("stories:\n- story: greet\n")
    with pytest.raises(CaseFileError, match="no test cases"):
        read_cases(tmp_path)
    write_cases(tmp_path, CASES_YAML.encode())
    assert [case.name for case in read_cases(tmp_path)] == ["Café order"]
