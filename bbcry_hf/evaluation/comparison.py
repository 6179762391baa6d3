"""Several models side by side, on the same clips, scenes and nights, which none of them has heard."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..corpora import Clip, Corpus
from ..corpora.audit import audit_corpus
from ..errors import CorpusError
from ..names import NO_CRY, SOME_CRY, UNSURE
from ..reporting.tables import NOTHING, Table, counted, decimal, percent
from ..runtime.classifier import Classifier
from . import scenes
from .clip_scores import score_clips
from .conditions import Conditions, under
from .detection import threshold_figures
from .intervals import column, figure, share
from .measure import cautions, noisy_figures, yamnet_figures
from .reasons import answers, mean_auc
from .unseen import unseen_clips

NIGHT_HOURS, CODEC = 8, "opus"
CLEAN, NOISY = "clean clips: cries found at 1% false positives", "a room at 0 dB: cries found at 1% false positives"
ONE_CODEC = "every clip through Opus: cries found at 1% false positives"
FALSE_EPISODES, AUC = "nights: false episodes an hour, among 200 other sounds", "reasons: AUC"

Column = dict[str, Any]


def compare(classifiers: dict[str, Classifier], corpus: Corpus, hours: float | None) -> dict[str, Any]:
    audit_corpus(corpus).require_readable()
    clips, notes = list(corpus.clips), cautions(corpus, leaky=False)
    for name, classifier in classifiers.items():
        unseen = unseen_clips(classifier.checkpoint, clips)
        clips, notes = unseen.clips, notes + [f"{name}: {caution}" for caution in unseen.cautions]
    clips = [clip for clip in clips if clip.label != UNSURE]
    if len({clip.label == NO_CRY for clip in clips}) < 2:
        raise CorpusError("a comparison needs both cries and cry-free clips that none of the models has heard")
    conditions, columns = Conditions(corpus, clips), {}
    for name, classifier in classifiers.items():
        columns[name] = (
            clip_rows(classifier, corpus, clips)
            | scene_rows(classifier, conditions, clips)
            | night_rows(classifier, conditions, clips, hours or NIGHT_HOURS)
            | reason_rows(classifier, conditions, [clip for clip in clips if clip.label != NO_CRY])
        )
    rankings = zip((CLEAN, NOISY), yamnet_figures(corpus, clips), strict=True)
    yamnet = {row: ranking.found_at_1_percent for row, ranking in rankings if ranking}
    return {"models": columns | ({"YAMNet": yamnet} if yamnet else {}), "clips": len(clips), "cautions": notes}


def clip_rows(classifier: Classifier, corpus: Corpus, clips: Sequence[Clip]) -> Column:
    clean = threshold_figures(clips, score_clips(classifier, clips), classifier.threshold)
    noisy = noisy_figures(classifier, corpus, clips)
    return {
        CLEAN: clean["found_at_1_percent"],
        "clean clips: cries found at the default threshold": clean["found"],
        "clean clips: false positives at the default threshold": clean["false_positives"],
        NOISY: noisy and noisy.found_at_1_percent,
    }


def scene_rows(classifier: Classifier, conditions: Conditions, clips: Sequence[Clip]) -> Column:
    coded = score_clips(classifier, clips, under(partial(conditions.coded, CODEC), clips))
    goes_on = under(partial(scenes.going_on, conditions), clips)
    alarms = np.array([bool(scenes.changes_in(classifier, scene)) for scene in goes_on])
    groups, cry = column(clips, "group"), column(clips, "label") != NO_CRY
    one_codec = threshold_figures(clips, coded, classifier.threshold)["found_at_1_percent"]
    return {
        ONE_CODEC: one_codec,
        "repeated for 10 s in a room: alarms for cries": share(groups[cry], alarms[cry]),
        "repeated for 10 s in a room: alarms for other sounds": share(groups[~cry], alarms[~cry]),
    }


def night_rows(classifier: Classifier, conditions: Conditions, clips: Sequence[Clip], hours: float) -> Column:
    count = scenes.scenes_in(hours)
    scanned = scenes.scan_scenes(classifier, scenes.mixed_scenes(conditions, clips, count), count)
    return {
        "nights: bouts found": scanned["bouts_found"],
        f"nights: of those, start within {scenes.START_TOLERANCE_S} s": scanned["starts_on_time"],
        f"nights: of those, alert within {scenes.ALERT_WITHIN_S} s": scanned["alerts_on_time"],
        FALSE_EPISODES: {key: scanned[key] for key in ("false_per_hour", "false_episodes", "hours_without_crying")},
    }


def reason_rows(classifier: Classifier, conditions: Conditions, cries: Sequence[Clip]) -> Column:
    reasons, labels, groups = classifier.checkpoint.reasons, column(cries, "label"), column(cries, "group")
    known, unknown, rows = np.isin(labels, reasons), labels == SOME_CRY, {}
    if len(set(labels[known])) < 2:
        return {}
    targets = np.array([reasons.index(label) for label in labels[known]])
    for place, audio in (("close by", None), ("across a room", under(conditions.room, cries))):
        logits = score_clips(classifier, cries, audio)
        said = np.array(answers(classifier.decision, logits))
        rows[f"{AUC}, {place}"] = figure(mean_auc, groups[known], targets, np.exp(logits[known, 1:]))
        for reason in reasons:
            own, named, mistaken = labels == reason, said == reason, np.isin(said, reasons) & (said != reason)
            rows[f"{reason} cries called so, {place}"] = share(groups[own], named[own])
            rows[f"{reason} cries given another reason, {place}"] = share(groups[own], mistaken[own])
            rows[f"cries of unknown reason called {reason}, {place}"] = share(groups[unknown], named[unknown])
    return rows


def comparison_table(results: dict[str, Any]) -> Table:
    columns = results["models"]
    names = dict.fromkeys(name for rows in columns.values() for name, value in rows.items() if value)

    def cell(name: str, value: Any) -> str:
        if not value:
            return NOTHING
        if name == FALSE_EPISODES:
            return scenes.hourly(value)
        if name.startswith(AUC):
            return decimal(value)
        return percent(value) if name in (CLEAN, NOISY, ONE_CODEC) else counted(value)

    return Table(
        f"Side by side, on {results['clips']:,} clips that none of the models has heard",
        ["", *columns],
        [[name, *(cell(name, rows.get(name)) for rows in columns.values())] for name in names],
        " ".join(["Brackets hold 95% intervals over groups; the hourly rate's is Poisson.", *results["cautions"]]),
    )
