"""The event store that makes a stream resumable in both Python SDKs."""

from typing import Any

from mcp.server.streamable_http import EventCallback, EventMessage, EventStore


class MemoryEventStore(EventStore):
    def __init__(self) -> None:
        self.events: list[tuple[str, Any]] = []

    async def store_event(self, stream_id: str, message: Any) -> str:
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(
        self, last_event_id: str, send_callback: EventCallback
    ) -> str | None:
        last_id = int(last_event_id)
        last_stream_id, _ = self.events[last_id - 1]
        for event_id, (stream_id, message) in enumerate(self.events, start=1):
            if event_id > last_id and stream_id == last_stream_id and message:
                await send_callback(EventMessage(message, str(event_id)))
        return last_stream_id
