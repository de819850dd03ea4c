"""Run the server over stdio."""

from library.server import create_server

create_server().run()
