"""Runs a test case as one call to a Rasa agent, in simulated time."""

import asyncio
import time
import uuid
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from rasa_audio_intent.calls.backend import DialogueBackend
from rasa_audio_intent.calls.session import CallSession
from rasa_audio_intent.calls.settings import CallSettings
from rasa_audio_intent.calls.transport import CallInfo
from rasa_audio_intent.channels.rasa_backend import RasaBackend
from rasa_audio_intent.components.tracker_events import TrackerReader
from rasa_audio_intent.e2e.caller import InProcessTransport, SimulatedCaller
from rasa_audio_intent.e2e.caller_audio import ChannelConfig, SimulatedChannel
from rasa_audio_intent.e2e.cases import ConversationCase, InputStep
from rasa_audio_intent.e2e.results import CaseOutcome, ExchangeResult, Observation, Response
from rasa_audio_intent.e2e.virtual_time import TrackingProxy, VirtualTimeLoop


@dataclass(frozen=True)
class CaseRunner:
    agent: Any  # Rasa's `Agent`
    settings: CallSettings
    channel_name: str
    channel_config: ChannelConfig

    def run_case(self, case: ConversationCase, voice: str, utterances: Mapping[InputStep, np.ndarray]) -> CaseOutcome:
        """`utterances` has the samples of each spoken step. The outcome does not depend on other cases."""
        seed = [self.channel_config.seed, zlib.crc32(case.name.encode(errors="replace"))]
        # Rasa selects among a response's variations with numpy's global generator.
        np.random.seed(seed)
        channel = SimulatedChannel(self.channel_config, list(utterances.values()), np.random.default_rng(seed))
        start_time, loop = time.perf_counter(), VirtualTimeLoop()
        try:
            results = loop.run_until_complete(self._run_call(case, channel, utterances, loop))
            loop.run_until_complete(loop.shutdown_asyncgens())
        finally:
            loop.close()
        return CaseOutcome(case, voice, results, loop.time(), time.perf_counter() - start_time)

    async def _run_call(
        self,
        case: ConversationCase,
        channel: SimulatedChannel,
        utterances: Mapping[InputStep, np.ndarray],
        loop: VirtualTimeLoop,
    ) -> list[ExchangeResult]:
        call_info = CallInfo(
            uuid.uuid4().hex, self.channel_name, case.metadata, is_synthesis_enabled=False, is_real_time=False
        )
        tracker = TrackerReader(self.agent, call_info.sender_id)
        if case.initial_slots:
            await loop.track_operation(tracker.start_conversation(case.initial_slots, case.metadata))
        backend = cast(DialogueBackend, TrackingProxy(RasaBackend(lambda: self.agent, call_info), loop))
        transport = InProcessTransport()
        session = CallSession(self.settings, transport, backend, call_info)
        caller = SimulatedCaller(session, transport, channel, utterances)
        session_task = asyncio.create_task(session.run())
        results = []
        for exchange in case.exchanges:
            if session.end_reason.done():
                observation = Observation(errors=[f"the call has ended, with reason {session.end_reason.result()!r}"])
            else:
                transport.sent_events.clear()
                await caller.perform_step(exchange.input_step)
                tracker_events = await loop.track_operation(tracker.read_new_events())
                observation = _build_observation(exchange.input_step, transport.sent_events, tracker_events)
            results.append(ExchangeResult(exchange, observation))
            if not results[-1].is_passed:
                break
        session.end_call("caller")
        await session_task
        tracker.end_conversation()
        return results


def _build_observation(
    step: InputStep | None, transport_events: Sequence[dict[str, Any]], tracker_events: Sequence[dict[str, Any]]
) -> Observation:
    observation = Observation()
    for event in tracker_events:
        if event["event"] == "bot":
            observation.responses.append(Response(event["metadata"].get("utter_action"), event["text"] or ""))
        elif event["event"] == "slot":
            observation.slot_events.append((event["name"], event["value"]))
    for event in transport_events:
        if event["type"] in ("turn", "ignored"):
            observation.parses.append(event["parse"])
        elif event["type"] == "error":
            observation.errors.append(event["error"])
        elif event["type"] == "notice" and event["kind"] == "apology":
            observation.errors.append("an action or a store failed, and the call apologized")
        # The call loop says these itself, so the tracker lacks them.
        elif (event["type"] == "notice" or event.get("repeated")) and event.get("text"):
            observation.responses.append(Response(None, event["text"]))
    turn_count = sum(event["type"] == "turn" for event in transport_events)
    if step and step.is_spoken and turn_count > 1:
        observation.errors.append(f"the utterance was split into {turn_count} turns")
    return observation
