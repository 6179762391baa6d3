"""Reads the addresses that users give. No message here repeats one, since addresses hold passwords."""

from collections.abc import Collection
from urllib.parse import SplitResult, urlsplit

from ..errors import BbcryError

ENCODING_HINT = "in a password, percent-encode # as %23, / as %2F and ? as %3F"


def split_address(url: str, what: str, schemes: Collection[str]) -> SplitResult:
    """Raises `BbcryError` if it can't be read, or if a `#` in the password would make it name another host."""
    if url.partition("://")[0].lower() not in schemes:
        raise BbcryError(f"{what}'s address must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    try:
        address = urlsplit(url)
        if address.hostname and address.port != 0 and "@" not in address.fragment:
            return address
    except ValueError:
        pass
    raise BbcryError(f"{what}'s address can't be read; {ENCODING_HINT}")


def without_secrets(url: str) -> str:
    return url.rpartition("@")[2].partition("?")[0]
