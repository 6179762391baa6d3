"""Downloads the open training audio from its publishers, at pinned commits."""

import csv
import gzip
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import pooch
from tqdm import tqdm

from ..audio.encoding import encode
from ..errors import AudioError, CorpusError
from ..files import write_bytes
from ..outputs import write_output
from .corpus import Clip

HOST = "https://raw.githubusercontent.com"
TABLES = ("clips.csv", "yamnet.csv", "noisy.csv")
KEPT_AS_PUBLISHED = "donateacry"  # its codecs are part of what the models must learn
MAX_CLIP_S = 60
PARALLEL_DOWNLOADS = 4


def shipped_table(name: str) -> str:
    return gzip.decompress(files(__package__).joinpath("manifests", f"{name}.gz").read_bytes()).decode()


def fetch(folder: Path, sources: list[str] | None = None, host: str = HOST) -> int:
    """Fills `folder` with the audio and its tables, and returns the number of files. Finished files are kept."""
    header, *lines = shipped_table("clips.csv").splitlines(keepends=True)
    rows = list(csv.DictReader([header, *lines]))
    known = sorted({row["corpus"] for row in rows})
    if unknown := set(sources or []) - set(known):
        raise CorpusError(f"there is no source {unknown.pop()!r}; choose from {', '.join(known)}")
    wanted = [row for row in rows if not sources or row["corpus"] in sources]
    pooch.get_logger().setLevel("WARNING")
    pool = ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    try:
        outcomes = pool.map(lambda row: fetch_file(row, folder, host), wanted)
        failures = [
            failure for failure in tqdm(outcomes, "Fetching", len(wanted), unit="file", disable=None) if failure
        ]
    finally:
        pool.shutdown(cancel_futures=True)
    if failures:
        raise CorpusError(
            f"{len(failures)} file(s) were not fetched; run it again for just those:\n" + "\n".join(failures)
        )
    present = [line for line, row in zip(lines, rows, strict=True) if (folder / row["path"]).exists()]
    for name in TABLES:
        write_output(folder / name, header + "".join(present) if name == "clips.csv" else shipped_table(name))
    return len(wanted)


def fetch_file(row: dict[str, str], folder: Path, host: str) -> str | None:
    """What went wrong, if anything did."""
    target = folder / row["path"]
    if target.exists():
        return None
    url = f"{host.rstrip('/')}/{row['repo']}/{row['commit']}/{quote(row['source_path'])}"
    try:
        # The commit in the address pins the content.
        download = Path(pooch.retrieve(url, None, f".{target.name}.download", target.parent))
        if row["corpus"] == KEPT_AS_PUBLISHED:
            download.replace(target)
            return None
        try:
            audio = Clip(str(download), row["label"], row["group"], end_s=MAX_CLIP_S).load()
            write_bytes(target, encode(audio, container=target.suffix[1:]))  # lossless, under the listed name
        finally:
            download.unlink()
    except (OSError, AudioError) as error:
        return f"{row['path']}: {error}"
    return None
