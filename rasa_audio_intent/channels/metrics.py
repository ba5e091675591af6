"""Prometheus metrics of calls and turns. docs/operations.md lists them."""

import atexit
import os
import shutil
import tempfile

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess, values

from rasa_audio_intent.calls.observer import CallObserver, TurnRecord

METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SHARED_MEMORY_DIRECTORY = "/dev/shm"
_STAGE_BUCKETS_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 30)


def enable_multiprocess_mode() -> None:
    """Make the workers write their values to memory-mapped files, which a scrape sums. Call it before they fork."""
    if _DIRECTORY_VARIABLE not in os.environ:
        # Writing to a mapped file on a full disk would kill the worker with SIGBUS.
        parent_directory = _SHARED_MEMORY_DIRECTORY if os.access(_SHARED_MEMORY_DIRECTORY, os.W_OK) else None
        os.environ[_DIRECTORY_VARIABLE] = directory = tempfile.mkdtemp(prefix="rasa-audio-", dir=parent_directory)
        # Forked workers exit without running these handlers.
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
    # The library selects this class on import, which is before the worker count is known.
    values.ValueClass = values.get_value_class()


class ServerMetrics:
    """The metrics of one worker process."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        options: dict = {"namespace": "rasa_audio", "registry": self._registry}
        gauge_options = {**options, "multiprocess_mode": "livesum"}
        self.calls = Counter("calls", "Calls that have ended.", ["channel", "reason"], **options)
        self.refused_calls = Counter("refused_calls", "Calls that were not admitted.", ["channel", "reason"], **options)
        self.active_calls = Gauge("active_calls", "Calls in progress.", ["channel"], **gauge_options)
        self.turns = Counter("turns", "Turns that have ended.", ["channel", "source", "outcome"], **options)
        self.queued_turns = Gauge("queued_turns", "Inputs waiting for an earlier turn.", ["channel"], **gauge_options)
        self.rejections = Counter("rejections", "Clips that the classifier rejected.", ["channel", "reason"], **options)
        self.barge_ins = Counter("barge_ins", "Replies that a caller interrupted.", ["channel"], **options)
        self.stage_seconds = Histogram(
            "stage_seconds", "Latency by stage.", ["channel", "stage"], buckets=_STAGE_BUCKETS_SECONDS, **options
        )

    def render_text(self) -> bytes:
        """Return the totals of all workers of this server."""
        if _DIRECTORY_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)
        return generate_latest(registry)

    def close(self) -> None:
        if _DIRECTORY_VARIABLE in os.environ:
            multiprocess.mark_process_dead(os.getpid())


class MetricsObserver(CallObserver):
    def __init__(self, metrics: ServerMetrics, channel_name: str) -> None:
        self._metrics = metrics
        self._channel_name = channel_name

    def record_turn(self, turn: TurnRecord) -> None:
        self._metrics.turns.labels(self._channel_name, turn.source.value, turn.outcome.value).inc()
        if turn.rejection:
            self._metrics.rejections.labels(self._channel_name, turn.rejection).inc()
        for stage, duration_seconds in turn.stage_seconds.items():
            self._metrics.stage_seconds.labels(self._channel_name, stage).observe(duration_seconds)

    def record_queue_change(self, turn_count_change: int) -> None:
        self._metrics.queued_turns.labels(self._channel_name).inc(turn_count_change)

    def record_barge_in(self) -> None:
        self._metrics.barge_ins.labels(self._channel_name).inc()

    def record_synthesis(self, duration_seconds: float) -> None:
        self._metrics.stage_seconds.labels(self._channel_name, "synthesis").observe(duration_seconds)

    def record_call_start(self) -> None:
        self._metrics.active_calls.labels(self._channel_name).inc()

    def record_call_end(self, reason: str) -> None:
        self._metrics.active_calls.labels(self._channel_name).dec()
        self._metrics.calls.labels(self._channel_name, reason).inc()
