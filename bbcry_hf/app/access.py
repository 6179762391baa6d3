"""Who may use the page: those who know its password, and no other web site."""

import base64
import binascii
import hashlib
import hmac
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

COOKIE = "bbcry-access"
START_UP_PATH = "/gradio_api/startup-events"  # Gradio asks itself for this, and it tells nothing


class Gate:
    """The browser asks for the password. A cookie then stands for it, since Safari sends none with a WebSocket."""

    def __init__(self, app: ASGIApp, password: str | None) -> None:
        self.app, self.password = app, password
        # From the password, so that a phone that is listening gets back in after the server restarts.
        self._token = hashlib.pbkdf2_hmac("sha256", (password or "").encode(), COOKIE.encode(), 100_000).hex()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == START_UP_PATH:
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        if is_from_another_site(request):
            return await refusal(scope, 403, "This page answers only itself.")(scope, receive, send)
        if self.password is None or is_same(request.cookies.get(COOKIE, "").encode(), self._token):
            return await self.app(scope, receive, send)
        if not is_same(given_password(request), self.password):
            return await refusal(scope, 401, "Give any user name, and the page's password.")(scope, receive, send)

        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                secure = "; Secure" if scope["scheme"] == "https" else ""
                cookie = f"{COOKIE}={self._token}; Path=/; HttpOnly; SameSite=Strict{secure}"
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        return await self.app(scope, receive, with_cookie)


def is_from_another_site(request: HTTPConnection) -> bool:
    """Any site may open a WebSocket to localhost, and could then raise alarms on the parent's phone."""
    origin, headers = request.headers.get("origin"), request.headers
    return origin is not None and urlsplit(origin).netloc not in (headers.get("host"), headers.get("x-forwarded-host"))


def given_password(request: HTTPConnection) -> bytes:
    try:
        return base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic ")).partition(b":")[2]
    except (binascii.Error, ValueError):
        return b""


def is_same(given: bytes, secret: str) -> bool:
    return hmac.compare_digest(given, secret.encode())


def refusal(scope: Scope, status: int, text: str) -> ASGIApp:
    if scope["type"] == "websocket":
        return WebSocketClose()
    return PlainTextResponse(text, status, {"WWW-Authenticate": 'Basic realm="Bbcry", charset="UTF-8"'})
