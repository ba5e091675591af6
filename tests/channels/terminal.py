"""Runs a Rasa shell in a pseudo-terminal. The benchmarks import this module too."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

from tests.channels.server import RASA_COMMAND, STARTUP_TIMEOUT_SECONDS, build_environment


@contextmanager
def run_rasa_shell(directory, *arguments):
    """Yield a function that sends `line` and returns the output once `expected_texts` have appeared in order."""
    master_fd, slave_fd = pty.openpty()
    environment = build_environment(AUDIO_TOKEN="unused", PROMPT_TOOLKIT_NO_CPR="1")
    shell = subprocess.Popen(
        [*RASA_COMMAND, *arguments], cwd=directory, env=environment, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd
    )
    os.close(slave_fd)

    def send_line(line, *expected_texts):
        if line:
            os.write(master_fd, f"{line}\r".encode())
        output, search_offset = "", 0
        for text in expected_texts:
            while text not in output[search_offset:]:
                assert select.select([master_fd], [], [], STARTUP_TIMEOUT_SECONDS)[0], output
                output += os.read(master_fd, 65536).decode(errors="replace")
            search_offset = output.index(text, search_offset)
        return output

    try:
        yield send_line
    finally:
        shell.kill()
        shell.wait()
        os.close(master_fd)
