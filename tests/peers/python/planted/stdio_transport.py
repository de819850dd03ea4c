"""The stdio transport."""

import sys
import threading
import time

from . import protocol
from .exchange import Change, Exchange, Json, RpcError, Session

OUTPUT = threading.Lock()


class StdioExchange(Exchange):
    def write(self, message: Json, status: int) -> None:
        line = self.change.frame(self, self.change.encode(message) + b"\n")
        with OUTPUT:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()


def serve(change: Change) -> None:
    session = Session()
    process = StdioExchange(change, session)
    updates = (process, session.subscribed_uris.__contains__, Json())
    threading.Thread(target=protocol.relay_updates, args=updates, daemon=True).start()
    for line in filter(bytes.strip, sys.stdin.buffer):
        exchange = StdioExchange(change, session)
        try:
            protocol.parse_message(exchange, line)
        except RpcError as error:
            if not exchange.is_enabled("survive bad input"):
                break
            exchange.send_error(error)
            continue
        if not protocol.is_request(exchange):
            protocol.handle_non_request(exchange)
        elif exchange.method in ("tools/call", "subscriptions/listen"):
            session.running[exchange.id] = exchange
            threading.Thread(target=protocol.handle_request, args=(exchange,)).start()
        else:
            protocol.handle_request(exchange)
    if not process.is_enabled("exit at end of input"):
        time.sleep(30)
    session.closed.set()
