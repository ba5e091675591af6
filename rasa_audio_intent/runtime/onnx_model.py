"""Creates ONNX Runtime sessions and selects their thread counts."""

import threading
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

import numpy as np
import onnxruntime

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.cancellation import run_session
from rasa_audio_intent.runtime.concurrency import get_cpu_count

# The inputs are small: more threads than this only add synchronization overhead.
MAX_THREADS_PER_CALL = 4
# How long contention is assumed to last. Longer than the gap between two model runs of one request.
_CONTENTION_SECONDS = 0.1


def get_threads_per_call() -> int:
    return min(get_cpu_count(), MAX_THREADS_PER_CALL)


class OnnxModel:
    """A model with two sessions: a spin-waiting multithreaded one, and a single-threaded one for concurrent runs.

    Spin-waiting is a fifth faster on idle cores and a third slower on busy ones. The cost is a second copy in memory.
    """

    _instances: ClassVar["WeakSet[OnnxModel]"] = WeakSet()
    # Shared by all instances, because they share the cores.
    _active_thread_ids: ClassVar[set[int]] = set()
    _contention_end_time = 0.0

    def __init__(self, model_path: Path) -> None:
        self._model_path = model_path
        self._multithreaded_session = create_onnx_session(model_path, allow_spinning=True)
        OnnxModel._instances.add(self)
        self.metadata: dict[str, str] = self._multithreaded_session.get_modelmeta().custom_metadata_map
        self.output_names = [output.name for output in self._multithreaded_session.get_outputs()]

    @classmethod
    def load_concurrent_sessions(cls) -> None:
        """Load the single-threaded sessions now. A server calls it, so that its first concurrent runs are not slow."""
        for model in list(cls._instances):
            _ = model._single_threaded_session

    @cached_property
    def _single_threaded_session(self) -> onnxruntime.InferenceSession:
        if get_threads_per_call() == 1:
            return self._multithreaded_session
        return create_onnx_session(self._model_path, thread_count=1)

    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        OnnxModel._active_thread_ids.add(thread_id := threading.get_ident())
        try:
            if len(OnnxModel._active_thread_ids) > 1:
                OnnxModel._contention_end_time = time.monotonic() + _CONTENTION_SECONDS
            has_contention = time.monotonic() < OnnxModel._contention_end_time
            session = self._single_threaded_session if has_contention else self._multithreaded_session
            return run_session(session, inputs)
        finally:
            OnnxModel._active_thread_ids.remove(thread_id)


def create_onnx_session(
    model: Path | bytes, thread_count: int | None = None, allow_spinning: bool = False
) -> onnxruntime.InferenceSession:
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = thread_count or get_threads_per_call()
    session_options.log_severity_level = 3
    session_options.add_session_config_entry("session.intra_op.allow_spinning", str(int(allow_spinning)))
    # Otherwise the threads keep spinning while the next model runs.
    session_options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without VNNI, 8-bit products saturate unless the weights are stored unsigned.
    session_options.add_session_config_entry("session.x64quantprecision", "1")
    # Input lengths vary by clip, so memory that is preallocated for one shape would never be reused.
    session_options.enable_mem_pattern = False
    # Each session's arena would keep the peak memory of its longest input for good.
    session_options.enable_cpu_mem_arena = False
    try:
        return onnxruntime.InferenceSession(model, session_options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no more specific base class.
        name = model if isinstance(model, Path) else "the stored model"
        raise ModelError(f"Can't load {name}: it is damaged or not an ONNX model. Delete or replace it.") from error
