"""POSTs events to a web address."""

from contextlib import suppress
from typing import Any

from ...errors import BbcryError, needs_extra
from ..addresses import split_address
from ..events import Event
from ..outbox import DeliveryError, Receiver, RefusedError
from ..trust import Trust, refused_certificate

TIMEOUT_S = 5
TOO_MANY_REQUESTS, BAD_CONTENT = 429, (400, 413, 422)
SLOW_RETRY_S, MAX_SILENCE_S = 120, 3600


class Endpoint:
    """One address. A failure says whether, and when, to try again."""

    def __init__(self, url: str, trust: Trust, what: str) -> None:
        with needs_extra("monitor"):
            import httpx

        split_address(url, what, ("http", "https"))
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise BbcryError(f"{what}'s address can't be read") from None
        self._client = httpx.Client(timeout=TIMEOUT_S, verify=trust.context())

    def post(self, body: str, headers: dict[str, str]) -> Any:
        import httpx

        try:
            response = self._client.post(self._url, content=body.encode(errors="replace"), headers=headers)
        except httpx.HTTPError as error:
            cause = refused_certificate(error) or f"it could not be reached ({type(error).__name__})"
            raise DeliveryError(cause) from None
        if response.status_code == TOO_MANY_REQUESTS:
            silence_s = 0
            with suppress(ValueError):  # it may be missing, or a date
                silence_s = min(int(response.headers.get("Retry-After", "")), MAX_SILENCE_S)
            raise DeliveryError("it answered 429, too many messages", silence_s or SLOW_RETRY_S, silence_s)
        if response.status_code in BAD_CONTENT:
            raise RefusedError(f"it answered {response.status_code}")
        if not response.is_success:  # a server may ban a client that keeps trying a wrong address or password
            raise DeliveryError(f"it answered {response.status_code}", 0 if response.is_server_error else SLOW_RETRY_S)
        return response


class Webhook(Receiver):
    name = "webhook"

    def __init__(self, url: str, trust: Trust) -> None:
        self._endpoint = Endpoint(url, trust, "a webhook")

    def send(self, event: Event) -> None:
        self._endpoint.post(event.as_json(), {"Content-Type": "application/json"})
