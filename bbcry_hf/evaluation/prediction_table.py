"""Reads a CSV of predictions: a path, perhaps a start, and either a predicted label or each label's probability."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..corpora import Clip, Corpus
from ..corpora.columns import PATHS, first_of, parse_seconds, time_columns
from ..corpora.labels import normal_label
from ..corpora.manifest import find_file, read_rows
from ..errors import CorpusError
from ..names import NO_CRY, SOME_CRY
from .outside import Predictions, label_meaning

PREDICTED = ("prediction", "predicted", "predicted_label", "pred", "y_pred")
SCORE_WORDS = re.compile(r"^(p|prob|probability|score)[_ ]|[_ ](prob|probability|score)$")


def read_predictions(path: Path, corpus: Corpus) -> Predictions:
    try:
        path_column, header, lines = read_rows(path, lambda header: first_of(PATHS, header), "'path'")
        predicted, start = first_of(PREDICTED, header), time_columns(header).get("start")
    except ValueError as error:
        raise CorpusError(f"{path} can't be used: {error}") from error
    names = {name: SCORE_WORDS.sub("", normal_label(name)) for name in header}
    scored = [name for name in header if label_meaning(names[name], corpus) in (*corpus.labels, NO_CRY, SOME_CRY)]
    if not scored and not predicted:
        raise CorpusError(f"{path} needs a 'prediction' column, or one of probabilities for each of the labels")
    finder, found = ClipFinder(corpus.clips, path.parent), {}
    for line, cells in lines.items():
        row = dict(zip(header, cells, strict=False))
        try:
            clip = finder.find(row[path_column], parse_seconds(row[start.name], start.unit_s) if start else None)
            if clip in found:
                raise ValueError("its clip has a row already")
            scores = {names[name]: float(row[name].replace(",", ".")) for name in scored}
            if not all(0 <= score <= 1 for score in scores.values()):
                raise ValueError("a probability is not between 0 and 1")
            found[clip] = scores or {normal_label(row[predicted or ""]): 1.0}
        except (ValueError, KeyError) as error:
            cause = "a cell is missing" if isinstance(error, KeyError) else error
            raise CorpusError(f"{path}, line {line}: {cause}") from error
    if not found:
        raise CorpusError(f"{path} holds no predictions")
    labels = sorted({label for scores in found.values() for label in scores})
    table = np.array([[scores.get(label, 0.0) for label in labels] for scores in found.values()])
    lacking = [label for label in corpus.labels if label not in (label_meaning(name, corpus) for name in labels)]
    if not scored and len(lacking) < len(corpus.labels):  # a label that was never predicted is still the model's
        labels, table = [*labels, *lacking], np.pad(table, ((0, 0), (0, len(lacking))))
    elif len(lacking) == len(labels) == 1:  # of two labels, people often give only one's probability
        labels, table = [*labels, *lacking], np.c_[table, 1 - table]
    return Predictions(list(found), labels, table)


class ClipFinder:
    """By its path, relative to the table, or else by as much of the path's end as tells it from the others."""

    def __init__(self, clips: Sequence[Clip], folder: Path) -> None:
        self._folder, self._by_name = folder, defaultdict(list)
        for clip in clips:
            self._by_name[Path(clip.path).name].append(clip)

    def find(self, text: str, start_s: float | None) -> Clip:
        path, ending = find_file(self._folder, text).resolve(), Path(text.replace("\\", "/"))
        named = [clip for clip in self._by_name[ending.name] if start_s is None or abs(clip.start_s - start_s) < 0.01]
        alike = [clip for clip in named if Path(clip.path).parts[-len(ending.parts) :] == ending.parts] or named
        found = [clip for clip in alike if Path(clip.path).resolve() == path] or alike
        if len(found) != 1:
            problem = "is several clips; give its folder and start" if found else "is not in the corpus"
            raise ValueError(f"{text} {problem}")
        return found[0]
