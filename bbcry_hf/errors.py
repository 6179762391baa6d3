"""Errors whose message is meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class BbcryError(Exception):
    """A problem that the user can fix. The message names its cause in one line."""


class AudioError(BbcryError, ValueError):
    """Audio that can't be read, or that is past a limit."""


class TooLongError(AudioError):
    """Audio that is longer than a limit."""


class CheckpointError(BbcryError):
    """A model that is missing, damaged or mismatched."""


class CorpusError(BbcryError):
    """A corpus that can't be read or split."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a package that is missing, of those imported in the block, into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BbcryError(
            f"this needs the '{extra}' extra ({str(error.name).partition('.')[0]} is missing). "
            f'In your Bbcry checkout, run: pip install ".[{extra}]"'
        ) from error
