"""Runs the library's server: `python3 -m planted.serve TRANSPORT [VIOLATION]`.

With the transport `token` it speaks HTTP and requires the token in MCP_AGENT_TOKEN.
"""

import argparse
import os

from . import http_transport, stdio_transport
from .exchange import Change
from .violations import VIOLATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transport", choices=["http", "token", "stdio"])
    parser.add_argument("violation", nargs="?", choices=VIOLATIONS, metavar="VIOLATION")
    options = parser.parse_args()
    change = VIOLATIONS[options.violation].change if options.violation else Change()
    if options.transport == "stdio":
        stdio_transport.serve(change)
    else:
        token = os.environ["MCP_AGENT_TOKEN"] if options.transport == "token" else ""
        http_transport.serve(change, token)


if __name__ == "__main__":
    main()
