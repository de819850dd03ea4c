"""A protected server and its authorization server, on either line of the official Python SDK.

It consents automatically. Usage: python authorization.py with-defaults|without-defaults PORT
"""

import importlib
import secrets
import sys
import time
from importlib.metadata import version

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

SCOPES = ["arithmetic"]


class Provider:
    """Stores the state. The SDK's handlers validate clients, scopes and PKCE."""

    def __init__(self) -> None:
        self.clients: dict[str, OAuthClientInformationFull] = {}
        self.codes: dict[str, AuthorizationCode] = {}
        self.access_tokens: dict[str, AccessToken] = {}
        self.refresh_tokens: dict[str, RefreshToken] = {}

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return self.clients.get(client_id)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        self.clients[str(client_info.client_id)] = client_info

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 300,
            client_id=str(client.client_id),
            code_challenge=params.code_challenge,
            redirect_uri=params.redirect_uri,
            redirect_uri_provided_explicitly=params.redirect_uri_provided_explicitly,
        )
        return construct_redirect_uri(
            str(params.redirect_uri), code=code, state=params.state
        )

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        del self.codes[authorization_code.code]
        return self.issue_tokens(
            authorization_code.client_id, authorization_code.scopes
        )

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken | None:
        return self.refresh_tokens.get(refresh_token)

    async def exchange_refresh_token(
        self,
        client: OAuthClientInformationFull,
        refresh_token: RefreshToken,
        scopes: list[str],
    ) -> OAuthToken:
        del self.refresh_tokens[refresh_token.token]
        return self.issue_tokens(refresh_token.client_id, scopes)

    async def load_access_token(self, token: str) -> AccessToken | None:
        return self.access_tokens.get(token)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        self.access_tokens.pop(token.token, None)
        self.refresh_tokens.pop(token.token, None)

    def issue_tokens(self, client_id: str, scopes: list[str]) -> OAuthToken:
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access_tokens[access] = AccessToken(
            token=access, client_id=client_id, scopes=scopes
        )
        self.refresh_tokens[refresh] = RefreshToken(
            token=refresh, client_id=client_id, scopes=scopes
        )
        return OAuthToken(
            access_token=access,
            refresh_token=refresh,
            expires_in=3600,
            scope=" ".join(scopes),
        )


def add(number1: int, number2: int) -> str:
    """Add two integers"""
    return str(number1 + number2)


def run_server(has_default_scopes: bool, port: int) -> None:
    origin = f"http://127.0.0.1:{port}"
    settings = AuthSettings.model_validate(
        {
            "issuer_url": origin,
            "resource_server_url": f"{origin}/mcp",
            "validate_token_resource": False,
            "required_scopes": SCOPES,
            "client_registration_options": {
                "enabled": True,
                "valid_scopes": SCOPES,
                "default_scopes": SCOPES if has_default_scopes else None,
            },
            "revocation_options": {"enabled": True},
        }
    )
    if version("mcp").startswith("1."):
        server_class = importlib.import_module("mcp.server.fastmcp").FastMCP
    else:
        server_class = importlib.import_module("mcp.server.mcpserver").MCPServer
    server = server_class(
        "peer-py-auth", auth=settings, auth_server_provider=Provider()
    )
    server.add_tool(add)
    uvicorn.run(
        server.streamable_http_app(), host="127.0.0.1", port=port, log_level="warning"
    )


run_server(sys.argv[1] == "with-defaults", int(sys.argv[2]))
