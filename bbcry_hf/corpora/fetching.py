"""Downloads the open training audio from its publishers, at pinned commits."""

import csv
import gzip
import io
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from huggingface_hub.utils import http_backoff, httpx
from tqdm import tqdm

from ..audio.encoding import encode
from ..errors import CorpusError
from ..files import write_bytes
from ..output_folder import OutputFolder
from .corpus import Clip, load_clips
from .open_audio import CLIP_TABLES

HOST = "https://raw.githubusercontent.com"
TABLES = (*CLIP_TABLES, "yamnet.csv", "noisy.csv")
KEPT_AS_PUBLISHED = "donateacry"  # its codecs are part of what the models must learn
MAX_CLIP_S = 60
PARALLEL_DOWNLOADS, TIMEOUT_S, SHOWN_FAILURES = 4, 30, 5

Row = dict[str, str]


def shipped_table(name: str) -> str:
    return gzip.decompress(files(__package__).joinpath("manifests", f"{name}.gz").read_bytes()).decode()


def fetch(folder: Path, sources: list[str] | None = None, host: str = HOST) -> int:
    """Fills `folder` with the audio and its tables, and returns the number of files. Finished files are kept."""
    tables = {name: list(csv.DictReader(io.StringIO(shipped_table(name)))) for name in CLIP_TABLES}
    rows = [row for table in tables.values() for row in table]
    known = sorted({row["corpus"] for row in rows})
    if unknown := set(sources or []) - set(known):
        raise CorpusError(f"there is no source {unknown.pop()!r}; choose from {', '.join(known)}")
    wanted = [row for row in rows if not sources or row["corpus"] in sources]
    fetch_rows([row for row in wanted if not (folder / row["path"]).exists()], folder, host)
    outputs = OutputFolder(folder)
    for name in TABLES:
        outputs.write(name, present_rows(tables[name], folder) if name in tables else shipped_table(name))
    return len(wanted)


def fetch_rows(rows: list[Row], folder: Path, host: str) -> None:
    by_address = defaultdict(list)  # several clips may be stretches of one published file
    for row in rows:
        by_address[f"{host.rstrip('/')}/{row['repo']}/{row['commit']}/{quote(row['source_path'])}"].append(row)
    pool = ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    try:
        outcomes = pool.map(partial(fetch_file, folder), by_address, by_address.values())
        failures = list(filter(None, tqdm(outcomes, "Fetching", len(by_address), unit="file", disable=None)))
    except httpx.HTTPError as error:
        raise CorpusError(
            f"{host} can't be reached, or keeps refusing ({type(error).__name__}); run it again later"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
    if failures:
        first = "\n".join(failures[:SHOWN_FAILURES])
        raise CorpusError(f"{len(failures)} file(s) were not fetched; run it again for those. Among them:\n{first}")


def fetch_file(folder: Path, address: str, rows: list[Row]) -> str | None:
    """What is wrong with this one file, if anything is. The commit in its address pins its content."""
    response = http_backoff("GET", address, timeout=TIMEOUT_S, follow_redirects=True)  # honours 429 and Retry-After
    if not response.is_success:
        return f"{rows[0]['path']}: the server answered {response.status_code}"
    if rows[0]["corpus"] == KEPT_AS_PUBLISHED:
        for row in rows:
            write_bytes(folder / row["path"], response.content)
        return None
    with tempfile.TemporaryDirectory() as temporary:
        download = Path(temporary, Path(rows[0]["path"]).name)
        download.write_bytes(response.content)
        try:
            for row, audio in zip(rows, load_clips([stretch(row, download) for row in rows]), strict=True):
                container = "flac" if row["path"].endswith(".flac") else "ogg"  # lossless, under the listed name
                write_bytes(folder / row["path"], encode(audio, container))
        except CorpusError as error:
            return f"{rows[0]['path']}: {error.__cause__}"
    return None


def stretch(row: Row, file: Path) -> Clip:
    start_s = float(row.get("start_s") or 0)
    return Clip(
        str(file), row["label"], row["group"], start_s=start_s, end_s=float(row.get("end_s") or start_s + MAX_CLIP_S)
    )


def present_rows(rows: list[Row], folder: Path) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, rows[0])
    writer.writeheader()
    writer.writerows(row for row in rows if (folder / row["path"]).exists())
    return buffer.getvalue()
