"""The Streamable HTTP transport, with sessions and a bearer token."""

import base64
import itertools
import json
import re
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from . import protocol
from .exchange import (
    JUNE,
    NOVEMBER,
    VERSION,
    Change,
    Exchange,
    Head,
    Json,
    RpcError,
    Session,
    as_object,
)

METADATA_PATH = "/.well-known/oauth-protected-resource/mcp"
ISSUER_METADATA_PATH = "/.well-known/oauth-authorization-server"
LOOPBACK_ORIGIN = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


class Endpoint(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, change: Change, token: str) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.change = change
        self.token = token
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.sessions: dict[str, Session] = {}
        self.serial = itertools.count(1000)


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Endpoint

    def serve(self) -> None:
        HttpExchange(self).handle_request()

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the access log off the runner's output."""


class HttpExchange(Exchange):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.server.change, Session())
        self.connection = connection
        self.endpoint = connection.server
        self.http_method = connection.command
        self.headers = {k.lower(): v.strip() for k, v in connection.headers.items()}
        self.reply_headers = {"Connection": "close"}
        self.started = False
        self.stream = secrets.token_hex(8)
        self.events = itertools.count()

    def handle_request(self) -> None:
        body = self.connection.rfile.read(int(self.headers.get("content-length", 0)))
        path = urlsplit(self.connection.path).path
        self.session = self.endpoint.sessions.get(
            self.headers.get("mcp-session-id", ""), self.session
        )
        malformed = None
        try:
            if self.http_method == "POST":
                protocol.parse_message(self, body)
            else:
                self.change.incoming(self)
        except RpcError as error:
            malformed = error
        origin = self.headers.get("origin", self.endpoint.origin)
        if not LOOPBACK_ORIGIN.fullmatch(origin):
            self.send_head(403)
        elif path == METADATA_PATH and self.endpoint.token:
            self.send(self.build_resource_metadata())
        elif path == ISSUER_METADATA_PATH and self.endpoint.token:
            self.send(self.build_issuer_metadata())
        elif path != "/mcp":
            self.send_head(404)
        elif self.endpoint.token and not self.is_authorized():
            self.send_challenge()
        elif malformed:
            self.send_error(malformed)
        else:
            try:
                self.route_request()
            except RpcError as error:
                self.send_error(error)

    def build_resource_metadata(self) -> Json:
        return {
            "resource": f"{self.endpoint.origin}/mcp",
            "authorization_servers": [self.endpoint.origin],
            "scopes_supported": ["catalogue"],
        }

    def build_issuer_metadata(self) -> Json:
        return {
            "issuer": self.endpoint.origin,
            "token_endpoint": f"{self.endpoint.origin}/token",
            "grant_types_supported": ["client_credentials"],
            "response_types_supported": [],
        }

    def is_authorized(self) -> bool:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(
            token.encode(), self.endpoint.token.encode()
        )

    def send_challenge(self) -> None:
        url = self.endpoint.origin + METADATA_PATH
        error = ', error="invalid_token"' if "authorization" in self.headers else ""
        self.reply_headers["WWW-Authenticate"] = (
            f'Bearer resource_metadata="{url}", scope="catalogue"{error}'
        )
        self.send_head(401)

    def route_request(self) -> None:
        if self.stateless:
            if protocol.is_request(self):
                protocol.check_metadata(self)
                self.check_mirrored_headers()
        elif self.method == "initialize":
            session_id = secrets.token_hex(16)
            if not self.is_enabled("random session id"):
                session_id = f"session-{next(self.endpoint.serial)}"
            if not self.is_enabled("visible session id"):
                session_id = f"session {session_id}"
            self.session = self.endpoint.sessions[session_id] = Session()
            self.reply_headers["Mcp-Session-Id"] = session_id
        elif self.http_method != "POST" and "mcp-session-id" not in self.headers:
            self.reply_headers["Allow"] = "POST"
            return self.send_head(405)
        else:
            self.check_session()
        if self.http_method == "GET":
            self.open_stream()
            protocol.relay_updates(self, self.session.subscribed_uris.__contains__, {})
        elif self.http_method == "DELETE":
            if self.is_enabled("session end"):
                self.session.closed.set()
                self.endpoint.sessions.pop(self.headers["mcp-session-id"], None)
            self.send_head(200)
        elif protocol.is_request(self):
            self.session.running[self.id] = self
            protocol.handle_request(self)
            if not self.started:
                self.open_stream()
            if not self.is_enabled("stream end") and self.method == "tools/call":
                self.wait_until_closed()
        else:
            protocol.handle_non_request(self)
            self.send_head(202)

    def check_session(self) -> None:
        if self.headers.get("mcp-protocol-version", JUNE) not in (JUNE, NOVEMBER):
            raise RpcError(-32600, "Unsupported MCP-Protocol-Version", 400)
        if self.session.revision:
            return
        if "mcp-session-id" in self.headers:
            raise RpcError(-32600, "Unknown session", 404)
        raise RpcError(-32600, "Missing Mcp-Session-Id", 400)

    def check_mirrored_headers(self) -> None:
        mirrored = {
            "mcp-protocol-version": self.meta[VERSION],
            "mcp-method": self.method,
        }
        if self.method in NAMED_BY:
            mirrored["mcp-name"] = self.params.get(NAMED_BY[self.method])
        if self.method == "tools/call" and self.params.get("name") == "opening_hours":
            arguments = as_object(self.params.get("arguments"))
            mirrored["mcp-param-branch"] = arguments.get("branch")
        for name, value in mirrored.items():
            if value is not None and not isinstance(value, str):
                value = json.dumps(value)
            behavior = f"{name} {'matches' if name in self.headers else 'present'}"
            if self.is_enabled(behavior) and self.decode_header(name) != value:
                raise RpcError(-32020, f"Header mismatch: {name}", 400)

    def decode_header(self, name: str) -> str | None:
        value = self.headers.get(name)
        encoded = re.fullmatch(r"=\?base64\?(.*)\?=", value or "")
        may_encode = name.startswith(("mcp-name", "mcp-param-"))
        if not (encoded and may_encode and self.is_enabled(f"{name} decoded")):
            return value
        try:
            return base64.b64decode(encoded[1], validate=True).decode()
        except ValueError:
            raise RpcError(-32020, f"Malformed header: {name}", 400) from None

    def write(self, message: Json, status: int) -> None:
        body = self.change.encode(message)
        if not self.started:
            tool_result = self.method == "tools/call" and "result" in message
            if "method" not in message and not tool_result:
                self.reply_headers["Content-Type"] = "application/json"
                return self.send_head(status, body)
            self.open_stream()
        self.send_event(body)

    def open_stream(self) -> None:
        self.reply_headers["Content-Type"] = "text/event-stream"
        self.reply_headers["X-Accel-Buffering"] = "no"
        self.send_head(200, None)
        if self.revision == NOVEMBER and self.is_enabled("priming event"):
            self.send_event(b"")

    def send_event(self, data: bytes) -> None:
        event_id = f"id: {self.stream}-{next(self.events)}\n"
        frame = (b"" if self.stateless else event_id.encode()) + b"data: %s\n\n" % data
        self.write_bytes(self.change.frame(self, frame))

    def wait_until_closed(self) -> None:
        while not self.is_closed and not self.cancelled.wait(1):
            self.write_bytes(b":\n\n")

    def send_head(self, status: int, body: bytes | None = b"") -> None:
        """Sends the head, then the body; a body of None leaves a stream open."""
        self.started = True
        if status == 202 and not self.is_enabled("empty acceptance"):
            body = b"Accepted"
        head = Head(status, self.reply_headers)
        if body is not None:
            head.headers["Content-Length"] = str(len(body))
        self.change.head(self, head)
        self.connection.close_connection = True
        reason = self.connection.responses[head.status][0]
        lines = [f"HTTP/1.1 {head.status} {reason}"]
        lines += [f"{name}: {value}" for name, value in head.headers.items()]
        self.write_bytes("\r\n".join([*lines, "", ""]).encode() + (body or b""))

    def write_bytes(self, data: bytes) -> None:
        try:
            self.connection.wfile.write(data)
        except OSError:
            self.cancelled.set()


def serve(change: Change, token: str) -> None:
    with Endpoint(change, token) as endpoint:
        print(f"{endpoint.origin}/mcp", flush=True)
        endpoint.serve_forever()
