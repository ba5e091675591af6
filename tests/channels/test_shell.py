import pytest

from rasa_audio_intent.components.shell import get_recording_path
from tests.channels.server import HTTP_SESSION, find_free_port
from tests.channels.terminal import run_rasa_shell


def test_both_shells_accept_recording_from_terminal_input_only(example_bot_directory, synthesize_clip, tmp_path):
    (recording := tmp_path / "my order.wav").write_bytes(
        synthesize_clip("Could I get a hot chocolate, please?").to_bytes()
    )
    port, prompt = find_free_port(), "Your input"
    with (
        run_rasa_shell(example_bot_directory, "shell", "-i", "127.0.0.1", "-p", str(port)) as send_chat_line,
        run_rasa_shell(example_bot_directory, "shell", "nlu") as send_nlu_line,
    ):
        send_chat_line("", prompt)
        assert "(order, " in send_chat_line(f"@{recording}", "What size?", prompt)
        send_chat_line("large", "What name", prompt)
        assert "Traceback" not in send_chat_line("@missing.wav", "Can't read missing.wav", prompt)
        message = {"sender": "remote", "message": f"@{recording}"}
        assert (
            "What size?" not in HTTP_SESSION.post(f"http://127.0.0.1:{port}/webhooks/rest/webhook", json=message).text
        )

        send_nlu_line("", "Next message")
        send_nlu_line(f"'{recording}'", '"name": "order"', '"value": "hot chocolate"', "Next message")
        send_nlu_line("@missing.wav", "Can't read missing.wav", "Next message")
        send_nlu_line("good morning", '"name": "greet"', "Next message")


@pytest.mark.parametrize("line", ["@{plain}", "@ {plain}", "{plain}", "'{plain}' ", '@"{plain}"', "{escaped}", "{url}"])
def test_recording_path_is_parsed_from_each_terminal_format(tmp_path, line):
    (file := tmp_path / "my call (1).wav").touch()
    escaped = str(file).replace(" ", r"\ ").replace("(", r"\(").replace(")", r"\)")
    assert get_recording_path(line.format(plain=file, escaped=escaped, url=file.as_uri())) == str(file)


@pytest.mark.parametrize("line", ["", "@", "hello", "it's fine", "@maria", "/greet", "/tmp", "README.md", "a\0b"])
def test_other_lines_are_text_messages(line):
    assert get_recording_path(line) is None
