"""The clock of a call."""

import asyncio


def get_time() -> float:
    """Return the event loop's time in seconds, so that a loop with a virtual clock runs calls faster than real time."""
    return asyncio.get_running_loop().time()
