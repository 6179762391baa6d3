"""Scores `scan`'s episodes against the labels of whole recordings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..corpora import Clip, Corpus
from ..names import NO_CRY, NOT_HEARD, UNSURE
from ..reporting.tables import Table, counted, decimal
from ..runtime.classifier import Classifier
from ..runtime.rules import EpisodeRules
from ..scanning.night import scan
from ..spans import Span, merged, total_seconds
from .intervals import figure, share


def bouts_of(spans: Sequence[Span]) -> list[Span]:
    """Cries are joined across the pauses that `scan` joins, since some people mark each breath's cry alone."""
    pause_s = EpisodeRules.max_pause_s
    return [(start_s, end_s - pause_s) for start_s, end_s in merged((first, last + pause_s) for first, last in spans)]


def touches(span: Span, others: Sequence[Span]) -> bool:
    return any(span[0] < last and first < span[1] for first, last in others)


def measure_episodes(classifier: Classifier, corpus: Corpus, unseen: Sequence[Clip]) -> dict[str, Any] | None:
    """On the recordings of groups that the model has not heard. What is `unsure` or not heard counts for no side."""
    heard = {clip.path for clip in set(corpus.clips) - set(unseen)}
    heard_groups = {annotated.group for path, annotated in corpus.annotated.items() if path in heard}
    groups, rows, bout_groups, found = [], [], [], []
    for path, annotated in corpus.annotated.items():
        if annotated.group in heard_groups:
            continue
        marks = [((first, last), corpus.renamed.get(label, label)) for first, last, label in annotated.marks]
        bouts = bouts_of([span for span, label in marks if label not in (NO_CRY, UNSURE, NOT_HEARD)])
        night = scan(classifier, path)
        ignored = merged([*night.unheard, *(span for span, label in marks if label in (UNSURE, NOT_HEARD))])
        episodes = [(episode.start_s, episode.end_s) for episode in night.episodes]
        episodes = [span for span in episodes if touches(span, bouts) or not touches(span, ignored)]
        bout_groups += [annotated.group] * len(bouts)
        found += [touches(bout, episodes) for bout in bouts]
        free_s = night.duration_s - total_seconds(merged(bouts + ignored))
        groups.append(annotated.group)
        false = sum(not touches(span, bouts) for span in episodes)
        rows.append([false, max(free_s, 1) / 3600, total_seconds(episodes) / 60, total_seconds(bouts) / 60])
    if not rows:
        return None
    false_counts, hours, scanned, labelled = np.array(rows).T
    return {
        "recordings": len(rows),
        "found": share(np.array(bout_groups), np.array(found)),
        "missed": len(found) - sum(found),
        "false_episodes": int(false_counts.sum()),
        "false_per_hour": figure(lambda counts, hours: counts.sum() / hours.sum(), groups, false_counts, hours),
        "minutes_labelled": float(labelled.sum()),
        "minutes_scanned": float(scanned.sum()),
        "minutes_error": figure(np.mean, groups, np.abs(scanned - labelled)),
    }


def episodes_table(results: dict[str, Any]) -> Table:
    rows = [
        ["labelled bouts found", counted(results["found"])],
        ["missed", str(results["missed"])],
        ["false episodes an hour", f"{decimal(results['false_per_hour'])}, {results['false_episodes']} in all"],
        ["minutes of crying, scanned", f"{results['minutes_scanned']:.1f}"],
        ["minutes of crying, labelled", f"{results['minutes_labelled']:.1f}"],
        ["error in minutes, for each recording", decimal(results["minutes_error"])],
    ]
    note = "All crying is taken to be labelled, so an episode anywhere else counts as false."
    return Table(f"Episodes in {results['recordings']} whole recording(s)", ["", "this model"], rows, note)
