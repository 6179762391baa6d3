"""The web page: `bbcry demo`, and the Space."""

from .page import serve

__all__ = ["serve"]
