"""NATS's clock, which the writer and the readers of a stream have in common."""

from schedbus.bus.reader import read
from schedbus.bus.streams import Stream, StreamInfo
from schedbus.model.errors import UnavailableError
from schedbus.model.freshness import ClockReading
from schedbus.runtime.clock import Clock

_SLOW_SECONDS = 1.0
_KEEP_SECONDS = 30.0


class StreamClock:
    def __init__(self, stream: Stream, clock: Clock) -> None:
        self._stream = stream
        self._clock = clock
        self._kept: ClockReading | None = None

    async def read(self) -> tuple[StreamInfo, ClockReading]:
        """The stream as it stands, and the time. A slow answer is vague, so we ask once more."""
        info, reading = await self._ask()
        if reading.answered - reading.asked > _SLOW_SECONDS:
            self._kept = None
            return await self._ask()
        return info, reading

    async def _ask(self) -> tuple[StreamInfo, ClockReading]:
        asked, info = self._clock.monotonic(), await self._stream.info()
        if info is None:
            raise UnavailableError(f"NATS: {self._stream.name} is gone")
        if info.ts:
            return info, ClockReading(info.ts, asked, self._clock.monotonic())
        # NATS 2.9 tells the time only as that of a new consumer, which costs more.
        if self._kept is None or asked > self._kept.asked + _KEEP_SECONDS:
            asked = self._clock.monotonic()
            async with read(self._stream, info.state.last_seq) as reader:
                self._kept = ClockReading(reader.consumer.created, asked, self._clock.monotonic())
        return info, self._kept
