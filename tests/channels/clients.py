"""Clients for the three transports, implemented from their specifications. The benchmarks import them too.

    async with WebCallClient(server) as client:
        await client.stream_audio(clip.samples)
        reply = await client.wait_for_event("reply")

Each client sends one frame every 20 ms, like a microphone, and plays the bot's audio on the same clock.
"""

import asyncio
import audioop
import base64
import hmac
import json
import struct
import time
import uuid
from collections import Counter, deque
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import soxr
import websockets

from tests.channels.server import HTTP_SESSION, PUBLIC_URL, TOKEN, TWILIO_TOKEN

FRAME_SECONDS = 0.02
TIMEOUT_SECONDS = 60
CLIP_SAMPLE_RATE_HZ = 16000
CONNECTION_ERRORS = (websockets.ConnectionClosed, asyncio.IncompleteReadError, OSError)


async def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition is still false after timeout_seconds={timeout_seconds}.")
        await asyncio.sleep(FRAME_SECONDS)
    return result


def encode_pcm(samples):
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


class CallClient:
    """`speed` is a multiple of real time. With `stream_continuously=False`, only explicit messages are sent.

    The bot's audio is scaled by `echo_gain`, delayed by `echo_delay_seconds` and mixed into the outgoing frames.
    """

    sample_rate_hz = 8000

    def __init__(self, server, speed=1, stream_continuously=True, echo_gain=0.0, echo_delay_seconds=0.2):
        self.server, self.speed, self.stream_continuously = server, speed, stream_continuously
        self.sender = None
        self.events = []  # received from the server, each with a `type` and a `timestamp` from `time.monotonic`
        self.played_seconds = 0.0  # of the bot's audio
        self.is_closed = False
        self._consumed_counts = Counter()
        self._frame_bytes = 2 * round(self.sample_rate_hz * FRAME_SECONDS)
        self._input_buffer, self._playback_buffer = bytearray(), bytearray()
        self._input_sent = None
        self._echo_gain = echo_gain
        self._echo_delay_line = deque([bytes(self._frame_bytes)] * round(echo_delay_seconds / FRAME_SECONDS))

    async def __aenter__(self):
        await self.start_call()
        self._tasks = [asyncio.create_task(self._run_until_closed(self._receive_messages))]
        if self.stream_continuously:
            self._tasks.append(asyncio.create_task(self._run_until_closed(self._stream_frames)))
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        self.abort_connection()
        for task_result in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(task_result, Exception):
                raise task_result

    async def stream_audio(self, samples):
        """Stream 16 kHz samples, and return the monotonic capture time of the last sample."""
        self._input_sent = asyncio.get_running_loop().create_future()
        self._input_buffer += encode_pcm(soxr.resample(samples, CLIP_SAMPLE_RATE_HZ, self.sample_rate_hz))
        return await asyncio.wait_for(self._input_sent, TIMEOUT_SECONDS)

    async def stream_silence(self, duration_seconds):
        return await self.stream_audio(np.zeros(round(duration_seconds * CLIP_SAMPLE_RATE_HZ), np.float32))

    def get_events(self, event_type):
        return [event for event in self.events if event["type"] == event_type]

    async def wait_for_event(self, event_type):
        """Consume and return the oldest unconsumed event of `event_type`. The bot's audio has type "audio"."""
        await wait_until(lambda: len(self.get_events(event_type)) > self._consumed_counts[event_type] or self.is_closed)
        has_event = len(self.get_events(event_type)) > self._consumed_counts[event_type]
        assert has_event, f"connection closed without a {event_type!r} event; last events: {self.events[-3:]}"
        self._consumed_counts[event_type] += 1
        return self.get_events(event_type)[self._consumed_counts[event_type] - 1]

    async def wait_for_reply_audio(self, duration_seconds=0.2):
        """Wait until another `duration_seconds` of the bot's audio have been played."""
        target_seconds = self.played_seconds + duration_seconds
        await wait_until(lambda: self.played_seconds >= target_seconds)

    async def wait_for_playback_end(self, idle_seconds=1.0):
        await wait_until(lambda: self.played_seconds)
        previous_played_seconds = None
        while previous_played_seconds != self.played_seconds:
            previous_played_seconds = self.played_seconds
            await asyncio.sleep(idle_seconds)

    def _record_event(self, event):
        self.events.append({**event, "timestamp": time.monotonic()})

    def _buffer_audio(self, pcm):
        self._playback_buffer += pcm
        self._record_event({"type": "audio", "duration_seconds": len(pcm) / 2 / self.sample_rate_hz})

    async def _run_until_closed(self, coroutine_function):
        with suppress(*CONNECTION_ERRORS):
            await coroutine_function()
        self.is_closed = self.is_closed or coroutine_function == self._receive_messages

    async def _stream_frames(self):
        frame_bytes, deadline = self._frame_bytes, time.monotonic()
        while True:
            # A frame is sent at the capture time of its last sample, so audio queued later goes in the next frame.
            input_frame, self._input_buffer = self._input_buffer[:frame_bytes], self._input_buffer[frame_bytes:]
            completion = self._input_sent if input_frame and not self._input_buffer else None
            last_sample_time = deadline + len(input_frame) / frame_bytes * FRAME_SECONDS / self.speed
            deadline += FRAME_SECONDS / self.speed
            await asyncio.sleep(deadline - time.monotonic())
            self._echo_delay_line.append(await self._play_frame(frame_bytes))
            echo_frame = audioop.mul(self._echo_delay_line.popleft(), 2, self._echo_gain)
            await self.send_audio(audioop.add(bytes(input_frame.ljust(frame_bytes, b"\0")), echo_frame, 2))
            if completion:
                completion.set_result(last_sample_time)

    async def _play_frame(self, frame_bytes):
        pcm = bytes(self._playback_buffer[:frame_bytes])
        del self._playback_buffer[:frame_bytes]
        self.played_seconds += len(pcm) / 2 / self.sample_rate_hz
        return pcm.ljust(frame_bytes, b"\0")


class _WebSocketCallClient(CallClient):
    async def open_connection(self, route, **headers):
        url = f"ws://127.0.0.1:{self.server.port}/webhooks/{route}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.socket = await websockets.connect(
            url, extra_headers=headers, ping_interval=None, open_timeout=TIMEOUT_SECONDS
        )

    async def send_message(self, message):
        await self.socket.send(json.dumps(message) if isinstance(message, dict) else message)

    def abort_connection(self):
        self.socket.transport.abort()


class WebCallClient(_WebSocketCallClient):
    """Client of AudioInput's WebSocket protocol (docs/calls.md). `start_fields` extends the start message."""

    sample_rate_hz = 16000

    def __init__(self, server, start_fields=(), **client_options):
        super().__init__(server, **client_options)
        self._start_message = {"type": "start", "token": TOKEN, **dict(start_fields)}

    async def start_call(self):
        await self.open_connection("audio/stream")
        await self.send_message(self._start_message)
        self._record_event(response := json.loads(await self.socket.recv()))
        self.sender = response.get("sender")

    async def send_audio(self, pcm):
        await self.send_message(pcm)

    async def send_push_to_talk(self, samples):
        """Send `samples` as one push-to-talk utterance, without real-time pacing."""
        await self.send_message({"type": "hold"})
        for offset in range(0, len(samples), self.sample_rate_hz):
            await self.send_message(encode_pcm(samples[offset : offset + self.sample_rate_hz]))
        await self.send_message({"type": "release"})

    async def send_dtmf_digit(self, digit):
        await self.send_message({"type": "key", "key": digit})

    async def hang_up(self):
        await self.send_message({"type": "stop"})

    async def _receive_messages(self):
        async for message in self.socket:
            if isinstance(message, bytes):
                self._buffer_audio(message)
                continue
            self._record_event(event := json.loads(message))
            if event["type"] == "clear":
                self._playback_buffer.clear()


def compute_twilio_signature(url, form=(), token=TWILIO_TOKEN):
    signed_data = url + "".join(name + value for name, value in sorted(dict(form).items()))
    return base64.b64encode(hmac.digest(token.encode(), signed_data.encode(), "sha1")).decode()


def post_twilio_webhook(server, form, token=TWILIO_TOKEN, route="/webhooks/twilio_stream/webhook"):
    headers = {"X-Twilio-Signature": compute_twilio_signature(PUBLIC_URL + route, form, token)}
    return HTTP_SESSION.post(server.url + route, form, headers=headers, timeout=TIMEOUT_SECONDS)


class TwilioCallClient(_WebSocketCallClient):
    """Twilio's side of <Connect><Stream>. It fetches the TwiML, buffers received audio and acknowledges marks.

    Its HTTP requests go to `webhook_server`, which defaults to the server of the stream.
    """

    def __init__(self, server, webhook_server=None, **client_options):
        super().__init__(server, **client_options)
        self._webhook_server = webhook_server or server
        self.sender, self.stream_sid = f"CA{uuid.uuid4().hex}", f"MZ{uuid.uuid4().hex}"
        self._sequence_number = 0
        self._marks = deque()  # (value of `played_seconds` at which to acknowledge, mark name)

    async def start_call(self):
        url, parameters = await self.fetch_stream_twiml()
        await self.open_stream(url)
        for message in self.build_start_messages(parameters):
            await self.send_message(message)

    async def fetch_stream_twiml(self):
        """Return the stream's URL and parameters."""
        twiml = await self.fetch_twiml(f"{PUBLIC_URL}/webhooks/twilio_stream/webhook")
        self._action_url, stream = twiml.find("Connect").get("action"), twiml.find("Connect/Stream")
        return stream.get("url"), {parameter.get("name"): parameter.get("value") for parameter in stream}

    async def fetch_twiml(self, url=None, **fields):
        """Request `url`, by default the action of <Connect>, as Twilio does after the stream has closed."""
        form = {"CallSid": self.sender, "From": "+15005550006", "To": "+15005550001", "FromCity": "", **fields}
        route = (url or self._action_url).removeprefix(PUBLIC_URL)
        response = await asyncio.to_thread(post_twilio_webhook, self._webhook_server, form, route=route)
        return ElementTree.fromstring(response.content)

    async def open_stream(self, url="wss://bot.example.org/webhooks/twilio_stream/stream", token=TWILIO_TOKEN):
        await self.open_connection(
            "twilio_stream/stream", x_twilio_signature=compute_twilio_signature(url, token=token)
        )

    def build_start_messages(self, parameters):
        start = {
            "accountSid": f"AC{32 * '0'}",
            "streamSid": self.stream_sid,
            "callSid": self.sender,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
            "customParameters": parameters,
        }
        return [{"event": "connected", "protocol": "Call", "version": "1.0.0"}, self.build_message("start", **start)]

    def build_message(self, event, **content):
        self._sequence_number += 1
        return {
            "event": event,
            "sequenceNumber": str(self._sequence_number),
            "streamSid": self.stream_sid,
            event: content,
        }

    def build_media_message(self, pcm):
        payload = base64.b64encode(audioop.lin2ulaw(pcm, 2)).decode()
        return self.build_message(
            "media", track="inbound", chunk=str(self._sequence_number), timestamp="0", payload=payload
        )

    async def send_audio(self, pcm):
        await self.send_message(self.build_media_message(pcm))

    async def send_dtmf_digit(self, digit):
        await self.send_message(self.build_message("dtmf", track="inbound_track", digit=digit))

    async def hang_up(self):
        await self.send_message(self.build_message("stop", callSid=self.sender))

    async def _receive_messages(self):
        async for text in self.socket:
            message = json.loads(text)
            assert message["streamSid"] == self.stream_sid
            if message["event"] == "media":
                self._buffer_audio(audioop.ulaw2lin(base64.b64decode(message["media"]["payload"]), 2))
                continue
            self._record_event({"type": message["event"]})
            if message["event"] == "mark":
                self._marks.append((self.played_seconds + len(self._playback_buffer) / 16000, message["mark"]["name"]))
            else:
                assert message["event"] == "clear"
                self._playback_buffer.clear()
                self._marks = deque((0, name) for _, name in self._marks)

    async def _play_frame(self, frame_bytes):
        while self._marks and self._marks[0][0] <= self.played_seconds + 1e-6:
            await self.send_message(self.build_message("mark", name=self._marks.popleft()[1]))
        return await super()._play_frame(frame_bytes)


def encode_audiosocket_frame(frame_type, payload=b""):
    return struct.pack(">BH", frame_type, len(payload)) + payload


class AudioSocketCallClient(CallClient):
    """Asterisk's side of AudioSocket. It has no clear command, and accepts only audio and hang-up frames."""

    HANG_UP, UUID, DTMF, AUDIO = 0x00, 0x01, 0x03, 0x10

    def __init__(self, server, **client_options):
        super().__init__(server, **client_options)
        self.sender = str(uuid.uuid4())
        self.received_frame_count = 0  # includes silent frames

    async def open_connection(self):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.server.audiosocket_port)

    async def start_call(self):
        await self.open_connection()
        await self.send_message(encode_audiosocket_frame(self.UUID, uuid.UUID(self.sender).bytes))

    async def send_message(self, data):
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(data)
        await self.writer.drain()

    async def send_audio(self, pcm):
        await self.send_message(encode_audiosocket_frame(self.AUDIO, pcm))

    async def send_dtmf_digit(self, digit):
        await self.send_message(encode_audiosocket_frame(self.DTMF, digit.encode()))

    async def hang_up(self):
        await self.send_message(encode_audiosocket_frame(self.HANG_UP))

    def abort_connection(self):
        self.writer.transport.abort()

    async def _receive_messages(self):
        while True:
            frame_type, length = struct.unpack(">BH", await self.reader.readexactly(3))
            pcm = await self.reader.readexactly(length)
            if frame_type == self.HANG_UP:
                self._record_event({"type": "hang_up"})
                return
            assert (frame_type, length) == (self.AUDIO, self._frame_bytes)
            self.received_frame_count += 1
            if any(pcm):
                self._buffer_audio(pcm)


CLIENT_CLASSES = {"websocket": WebCallClient, "twilio": TwilioCallClient, "audiosocket": AudioSocketCallClient}
