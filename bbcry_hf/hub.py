"""Models and datasets by their Hub id."""

import re
from pathlib import Path

from .errors import BbcryError


def is_hub_id(name: str) -> bool:
    """`owner/name`, unless there is a folder `owner` here: then it is a mistyped path, and stays on this machine."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)) and not Path(name).parent.is_dir()


def download(name: str, kind: str, failure: type[BbcryError], patterns: list[str] | None = None) -> Path:
    """The repository's folder in the Hub's cache."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, repo_type=kind, allow_patterns=patterns))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise failure(f"{name} is not here, and can't be fetched from the Hub as a {kind}: {cause}") from error
