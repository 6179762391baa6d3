"""The web page: `bbcry demo`, and the Space."""

from .server import Address, serve

__all__ = ["Address", "serve"]
