"""Aborts the model runs of a job whose result is no longer needed."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import onnxruntime

_thread_state = threading.local()


class JobAborted(BaseException):
    """Not an `Exception`, so that Rasa's graph neither wraps nor logs it."""


class AbortSignal:
    def __init__(self) -> None:
        self.run_options = onnxruntime.RunOptions()
        self.run_options.log_severity_level = 4  # ONNX Runtime would log each aborted run.

    def abort_runs(self) -> None:
        """Any thread may call it. The current run stops after its current operator."""
        self.run_options.terminate = True

    @contextmanager
    def bind_thread(self) -> Iterator[None]:
        """Apply the signal to each `run_session` of this thread within the block."""
        _thread_state.signal = self
        try:
            yield
        finally:
            _thread_state.signal = None


def run_session(session: onnxruntime.InferenceSession, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Return all outputs. Raise `JobAborted` if this thread's signal has been set."""
    signal: AbortSignal | None = getattr(_thread_state, "signal", None)
    try:
        return session.run(None, inputs, signal and signal.run_options)
    except Exception as error:  # ONNX Runtime's errors have no more specific base class.
        if signal and signal.run_options.terminate:
            raise JobAborted from error
        raise
