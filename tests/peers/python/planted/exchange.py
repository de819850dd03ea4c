"""One incoming message, and the points at which a violation can alter its handling."""

import copy
import json
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

JUNE, NOVEMBER, STATELESS = "2025-06-18", "2025-11-25", "2026-07-28"
REVISIONS = [STATELESS, NOVEMBER, JUNE]
VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


class RpcError(Exception):
    """A JSON-RPC error, with the HTTP status that carries it."""

    def __init__(
        self, code: int, message: str, status: int = 200, data: Json | None = None
    ) -> None:
        self.status = status
        self.error: Json = {"code": code, "message": message}
        if data is not None:
            self.error["data"] = data


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def build_notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


@dataclass
class Head:
    status: int
    headers: dict[str, str]


@dataclass(frozen=True)
class Change:
    """The hooks that a violation overrides. The default changes nothing."""

    # The name of a required behavior that the server omits: see `Exchange.is_enabled`.
    disabled_behavior: str = ""
    incoming: Callable[["Exchange"], object] = lambda _: None
    outgoing: Callable[["Exchange", Json], list[Json]] = lambda _, sent: [sent]
    head: Callable[["Exchange", Head], object] = lambda _, __: None
    encode: Callable[[Json], bytes] = lambda sent: json.dumps(sent).encode()
    frame: Callable[["Exchange", bytes], bytes] = lambda _, frame: frame


@dataclass
class Session:
    """State that `initialize` creates. A stdio process has one from its start."""

    revision: str = ""
    capabilities: Json = field(default_factory=dict)
    log_level: str = "info"
    subscribed_uris: set[str] = field(default_factory=set)
    running: dict[str | int, "Exchange"] = field(default_factory=dict)
    answers: dict[str, queue.Queue[Json]] = field(default_factory=dict)
    closed: threading.Event = field(default_factory=threading.Event)


class Exchange:
    """A transport subclasses this to write outgoing messages."""

    def __init__(self, change: Change, session: Session) -> None:
        self.change = change
        self.session = session
        self.request: Json = {}
        self.headers: dict[str, str] = {}
        self.http_method = ""
        self.stateless = False
        self.cancelled = threading.Event()

    @property
    def method(self) -> str:
        return str(self.request.get("method", ""))

    @property
    def id(self) -> Any:
        """The request's id, or None if it has no valid one."""
        value = self.request.get("id")
        return value if type(value) in (str, int) else None

    @property
    def params(self) -> Json:
        return as_object(self.request.get("params"))

    @property
    def meta(self) -> Json:
        return as_object(self.params.get("_meta"))

    @property
    def revision(self) -> str:
        return STATELESS if self.stateless else self.session.revision

    @property
    def is_closed(self) -> bool:
        return self.cancelled.is_set() or self.session.closed.is_set()

    def is_enabled(self, behavior: str) -> bool:
        return self.change.disabled_behavior != behavior

    def send(self, message: Json, status: int = 200) -> None:
        if self.cancelled.is_set():
            return
        for sent in self.change.outgoing(self, copy.deepcopy(message)):
            self.write(sent, 200 if "result" in sent else status)

    def notify(self, method: str, params: Json) -> None:
        self.send(build_notification(method, params))

    def send_error(self, error: RpcError) -> None:
        reply: Json = {"jsonrpc": "2.0", "error": error.error}
        # From 2025-11-25 an unknown id is left out; before, JSON-RPC's null applies.
        if self.id is not None or self.revision == JUNE:
            reply["id"] = self.id
        self.send(reply, error.status)

    def wait_until_closed(self) -> None:
        while not self.is_closed:
            self.cancelled.wait(0.2)

    def write(self, message: Json, status: int) -> None:
        raise NotImplementedError
