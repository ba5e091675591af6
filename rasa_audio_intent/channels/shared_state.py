"""Short-lived values and messages that all workers and servers of a deployment share.

Rasa runs several workers only with a shared lock store, so its Redis connection is reused and needs no setting.
"""

import asyncio
import json
import logging
import threading
from collections.abc import Callable
from typing import Any, Protocol

from rasa.core.agent import Agent
from redis import Redis, RedisError

logger = logging.getLogger(__name__)

VALUE_LIFETIME_SECONDS = 300
_POLL_SECONDS = 0.2
_RECONNECT_DELAY_SECONDS = 1

MessageHandler = Callable[[dict[str, Any]], None]


class SharedState(Protocol):
    """The `on_message` of the constructor receives every published message on the event loop, its own included."""

    async def set_value(self, key: str, value: str) -> None:
        """Store `value` for `VALUE_LIFETIME_SECONDS`."""

    async def get_value(self, key: str) -> str | None: ...

    async def publish_message(self, message: dict[str, Any]) -> None: ...

    def close(self) -> None: ...


def open_shared_state(agent: Agent, on_message: MessageHandler) -> SharedState:
    """Use the Redis of the lock store or else of the tracker store. Without one, the state is local to the process."""
    # Rasa wraps the configured tracker store in a `FailSafeTrackerStore`.
    for store in (agent.lock_store, getattr(agent.tracker_store, "_tracker_store", None)):
        if isinstance(client := getattr(store, "red", None), Redis):
            return RedisState(client, getattr(store, "key_prefix", ""), on_message)
    return LocalState(on_message)


class LocalState:
    def __init__(self, on_message: MessageHandler) -> None:
        self._on_message = on_message
        self._values: dict[str, str] = {}
        self._expiry_timers: dict[str, asyncio.TimerHandle] = {}

    async def set_value(self, key: str, value: str) -> None:
        if key in self._values:
            self._expiry_timers[key].cancel()
        self._values[key] = value
        self._expiry_timers[key] = asyncio.get_running_loop().call_later(VALUE_LIFETIME_SECONDS, self._delete_key, key)

    async def get_value(self, key: str) -> str | None:
        return self._values.get(key)

    async def publish_message(self, message: dict[str, Any]) -> None:
        self._on_message(message)

    def close(self) -> None:
        """Do nothing: there is no connection."""

    def _delete_key(self, key: str) -> None:
        del self._values[key], self._expiry_timers[key]


class RedisState:
    """Keeps a local copy of its own values, so that a Redis outage affects only requests to other workers."""

    def __init__(self, client: Redis, key_prefix: str, on_message: MessageHandler) -> None:
        self._client = client
        self._local_state = LocalState(on_message)
        # Outside the store's own prefix, under which Rasa lists conversations.
        self._key_prefix = f"rasa_audio:{key_prefix}"
        # Pub/sub channels are global to a Redis server, whereas two bots may differ only in their database.
        self._channel = f"{self._key_prefix}{client.connection_pool.connection_kwargs.get('db', 0)}"
        self._is_closed = threading.Event()
        arguments = asyncio.get_running_loop(), on_message
        self._thread = threading.Thread(target=self._receive_messages, args=arguments, daemon=True)
        self._thread.start()

    async def set_value(self, key: str, value: str) -> None:
        await self._local_state.set_value(key, value)
        try:
            await asyncio.to_thread(self._client.set, self._key_prefix + key, value, ex=VALUE_LIFETIME_SECONDS)
        except RedisError as error:
            logger.error(f"The key {key!r} was not written to Redis: {error}")

    async def get_value(self, key: str) -> str | None:
        try:
            value = await asyncio.to_thread(self._client.get, self._key_prefix + key)
        except RedisError as error:
            logger.error(f"The key {key!r} was not read from Redis: {error}")
            return await self._local_state.get_value(key)
        return value.decode() if isinstance(value, bytes) else value

    async def publish_message(self, message: dict[str, Any]) -> None:
        await asyncio.to_thread(self._client.publish, self._channel, json.dumps(message))

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join(_RECONNECT_DELAY_SECONDS)

    def _receive_messages(self, loop: asyncio.AbstractEventLoop, on_message: MessageHandler) -> None:
        """Subscribe again after any outage, also one at start-up, which Rasa itself survives."""
        while not self._is_closed.is_set():
            try:
                with self._client.pubsub(ignore_subscribe_messages=True) as subscription:
                    subscription.subscribe(self._channel)
                    while not self._is_closed.is_set():
                        if message := subscription.get_message(timeout=_POLL_SECONDS):
                            loop.call_soon_threadsafe(on_message, json.loads(message["data"]))
            except RedisError as error:
                logger.warning(f"The Redis subscription for messages to live calls failed, and is retried: {error}")
                self._is_closed.wait(_RECONNECT_DELAY_SECONDS)
