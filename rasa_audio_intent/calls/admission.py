"""Predicts the CPU load of a number of calls, from the CPU time that recent calls have used."""

import math
import time
from collections.abc import Callable

from rasa_audio_intent.calls.transport import Transport
from rasa_audio_intent.runtime.concurrency import get_cpu_count
from rasa_audio_intent.runtime.inference_pool import INFERENCE_POOL

# The time constant with which measurements decay. They do not decay while there is no call.
_DECAY_SECONDS = 20.0
# The prior has the weight of this many seconds of measured calls.
_PRIOR_CALL_SECONDS = 40.0
# A younger call has probably not finished a turn, so its measured cost is too low.
_NEW_CALL_SECONDS = 10.0


class LoadEstimator:
    """Multiplies the CPU usage per call by the call count, so a burst of new calls counts before they speak."""

    def __init__(self, get_cpu_seconds: Callable[[], float], core_count: int) -> None:
        self.core_count = core_count
        self._get_cpu_seconds = get_cpu_seconds
        self._start_times: dict[Transport, float] = {}
        self._prior_cores_per_call = 0.0
        self._call_seconds, self._cpu_seconds = _PRIOR_CALL_SECONDS, 0.0
        self._last_time = self._last_cpu_seconds = 0.0

    def set_prior(self, cores_per_call: float) -> None:
        """Replace the measurements with an estimate, which limits the calls that arrive before anyone has spoken."""
        self._prior_cores_per_call = cores_per_call
        self._call_seconds, self._cpu_seconds = _PRIOR_CALL_SECONDS, _PRIOR_CALL_SECONDS * cores_per_call

    def count_connected_calls(self) -> int:
        """Only these can cause further load."""
        return sum(transport.is_connected() for transport in self._start_times)

    def add_call(self, transport: Transport) -> None:
        self._update_measurements()
        self._start_times[transport] = time.monotonic()

    def remove_call(self, transport: Transport) -> None:
        self._update_measurements()
        del self._start_times[transport]

    def get_current_load(self) -> float:
        """Return the fraction of the cores' time that the active calls use."""
        return len(self._start_times) * self._measure_cores_per_call() / self.core_count

    def predict_load(self) -> float:
        """Return the fraction of the cores' time that the connected calls and one more are expected to use."""
        measured_cores = self._measure_cores_per_call()
        new_call_cores = max(measured_cores, self._prior_cores_per_call)
        active_cores = sum(
            new_call_cores if time.monotonic() - start_time < _NEW_CALL_SECONDS else measured_cores
            for transport, start_time in self._start_times.items()
            if transport.is_connected()
        )
        return (active_cores + new_call_cores) / self.core_count

    def _measure_cores_per_call(self) -> float:
        self._update_measurements()
        return self._cpu_seconds / self._call_seconds

    def _update_measurements(self) -> None:
        now, cpu_seconds = time.monotonic(), self._get_cpu_seconds()
        if self._start_times:
            elapsed_seconds = now - self._last_time
            decay = math.exp(-elapsed_seconds / _DECAY_SECONDS)
            self._call_seconds = decay * self._call_seconds + elapsed_seconds * len(self._start_times)
            self._cpu_seconds = decay * self._cpu_seconds + cpu_seconds - self._last_cpu_seconds
        self._last_time, self._last_cpu_seconds = now, cpu_seconds


# The channels of a process share its cores.
LOAD_ESTIMATOR = LoadEstimator(INFERENCE_POOL.get_call_cpu_seconds, get_cpu_count())
