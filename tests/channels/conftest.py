"""One demo run trains the example bot. Two servers, which share a Redis if there is one, serve it to all tests here."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.channels.capture_bot import serve_capture_bot
from tests.channels.server import build_environment, run_redis_server, serve_model

EXAMPLE_BOT_SOURCE = Path(__file__).parents[2] / "example_bot"
HAS_REDIS_SERVER = shutil.which("redis-server") is not None


@pytest.fixture(scope="session")
def example_bot_directory(tmp_path_factory):
    """A copy of the example bot after a demo run. demo.txt contains the demo's stdout."""
    directory = tmp_path_factory.mktemp("channels") / "cafe"
    shutil.copytree(EXAMPLE_BOT_SOURCE, directory, ignore=shutil.ignore_patterns("models", ".rasa"))
    demo = subprocess.run(
        [sys.executable, directory / "demo.py"], capture_output=True, text=True, env=build_environment()
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    (directory / "demo.txt").write_text(demo.stdout)
    return directory


@pytest.fixture(scope="session")
def model_path(example_bot_directory):
    return example_bot_directory / "models" / "cafe.tar.gz"


@pytest.fixture(scope="session")
def requires_redis():
    if not HAS_REDIS_SERVER:
        pytest.skip("redis-server is not installed")


@pytest.fixture(scope="session")
def servers(model_path):
    long_timeout_settings = {"silence_timeout_seconds": 600}
    strict_call_settings = {"max_calls": 2, "silence_timeout_seconds": 2, "max_silences": 1}
    strict_upload_settings = {"anonymous": True, "max_uploads": 2, "max_upload_mb": 1}
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        redis_port = stack.enter_context(run_redis_server()) if HAS_REDIS_SERVER else None
        server_contexts = (
            serve_model(model_path, long_timeout_settings, redis_port=redis_port),
            serve_model(model_path, strict_call_settings, strict_upload_settings, redis_port, arguments=["-vv"]),
        )
        yield list(pool.map(stack.enter_context, server_contexts))


@pytest.fixture
def server(servers):
    """A server with the default limits. The test fails if the server logs an exception."""
    yield from _monitor_server(servers[0])


@pytest.fixture
def strict_server(servers):
    """A server with low limits that accepts anonymous clients and logs at debug level."""
    yield from _monitor_server(servers[1])


@pytest.fixture(scope="session")
def shared_capture_server(tmp_path_factory):
    with serve_capture_bot(tmp_path_factory.mktemp("page_bot")) as server:
        yield server


@pytest.fixture
def capture_server(shared_capture_server):
    """A server of `page_bot` that captures the turns of every channel."""
    yield from _monitor_server(shared_capture_server)


def _monitor_server(server):
    log_offset = server.log_path.stat().st_size
    yield server
    log_text = server.log_path.read_bytes()[log_offset:].decode(errors="replace")
    assert "Traceback" not in log_text, log_text[-4000:]
    assert server.process.poll() is None
