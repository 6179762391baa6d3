"""Lets a second core decode a long recording while the first one scores it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from .mono import Samples

BLOCKS_AT_A_TIME = 8


def read_ahead(blocks: Iterator[Samples]) -> Iterator[Samples]:
    """The same blocks. A short recording is over before any thread starts."""

    def take() -> list[Samples]:
        return list(islice(blocks, BLOCKS_AT_A_TIME))

    ready = take()
    with ThreadPoolExecutor(1) as reader:
        while len(ready) == BLOCKS_AT_A_TIME:
            coming = reader.submit(take)
            yield from ready
            ready = coming.result()
    yield from ready
