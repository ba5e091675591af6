import asyncio
import time
from contextlib import closing

import pytest

from rasa_audio_intent.e2e.virtual_time import TrackingProxy, VirtualTimeLoop


class SlowBackend:
    async def parse_text(self, text):
        await asyncio.to_thread(time.sleep, 0.05)
        return text.upper()


def test_timers_take_no_real_time_and_tracked_operations_no_simulated_time():
    async def run_call():
        await asyncio.sleep(3600)
        return await asyncio.wait_for(TrackingProxy(SlowBackend(), loop).parse_text("yes"), timeout=0.001)

    with closing(VirtualTimeLoop()) as loop:
        assert loop.run_until_complete(run_call()) == "YES"
        assert loop.time() == pytest.approx(3600, abs=1e-6)
