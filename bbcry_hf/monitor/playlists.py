"""Fetches an HLS playlist and its segments for FFmpeg, which would not pass the TLS settings on to those."""

import io
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.parse import unquote, urlsplit

from ..errors import AudioError
from .trust import Trust, refused_certificate

MAX_SEGMENT_BYTES = 64 << 20


def is_playlist(url: str) -> bool:
    return url.lower().startswith("http") and urlsplit(url).path.lower().endswith((".m3u8", ".m3u"))


def segment_opener(trust: Trust, timeout_s: float) -> Callable[[str, int, Any], io.BytesIO]:
    """For PyAV's `io_open`."""
    passwords = request.HTTPPasswordMgrWithDefaultRealm()
    opener = request.build_opener(
        request.HTTPSHandler(context=trust.context()),
        request.HTTPDigestAuthHandler(passwords),
        request.HTTPBasicAuthHandler(passwords),
    )

    def fetch(url: str, _flags: int, _options: Any) -> io.BytesIO:
        address = urlsplit(url)
        if address.scheme not in ("http", "https"):
            raise AudioError("the playlist names something other than a web address")
        host = address.netloc.rpartition("@")[2]
        if address.username:
            login = unquote(address.username), unquote(address.password or "")
            passwords.add_password(None, f"{address.scheme}://{host}/", *login)
        try:
            with opener.open(address._replace(netloc=host).geturl(), timeout=timeout_s) as response:
                return io.BytesIO(response.read(MAX_SEGMENT_BYTES))
        except (OSError, HTTPException, ValueError) as error:
            cause = refused_certificate(error) or getattr(error, "code", type(error).__name__)
            raise AudioError(f"the stream failed: {cause}") from None

    return fetch
