"""Results as titled tables of text: the one rendering behind the terminal, the model card and the reports."""

from collections.abc import Mapping
from dataclasses import replace

from ..runtime.evidence import Answers, Classification, Detection, Ranking, Reasons, Results, TeacherResults
from .tables import NOTHING, Table, counted, decimal, percent

CONTROL_NAMES = {
    "commonest_class": "always the commonest class",
    "background_probe": "probe that hears only the background",
    "grouped_probe": "MFCC probe, groups kept apart",
    "random_probe": "MFCC probe, random seconds (LEAKY)",
}
LEFT_OUT_CAUSES = {
    "heard_audio": "hold audio that the model was trained or tuned on",
    "group_of_heard_audio": "are of the same groups as those",
    "heard_group_name": "are of groups with the names of ones that the model heard",
    "no_prediction": "have no prediction",
    "repeats_training": "are of groups that repeat audio of the training or validation split",
}


def left_out_sentence(left_out: Mapping[str, int]) -> str:
    causes = [f"{count} {LEFT_OUT_CAUSES[cause]}" for cause, count in left_out.items() if count]
    return (
        f"{sum(left_out.values())} clips were left out: {', and '.join(causes)}." if causes else "No clip was left out."
    )


def result_tables(results: Results) -> list[Table]:
    teacher = results.teacher or TeacherResults()
    tables = [
        detection_table("Hearing a cry", results.detection, {"teacher": teacher.detection, "YAMNet": results.yamnet})
    ]
    if not (results.detection.cries or results.detection.other_sounds):  # someone else's model of reasons alone
        tables.clear()
    if results.noisy:
        title = "Hearing a cry in a room at 0 dB SNR"
        tables.append(detection_table(title, results.noisy, {"YAMNet": results.yamnet_noisy}))
    if results.reasons:
        tables.append(reason_table("Reasons, test groups", results.reasons, teacher.reasons, ruling=not results.folds))
    if results.answers:
        tables.append(answer_table("Answers given, test groups", results.answers))
    if folds := results.folds:
        title = f"{folds.count} grouped folds"
        tables += [
            reason_table(f"Reasons, {title}", folds.reasons),
            answer_table(f"Answers given, {title}", folds.answers),
            answer_table(f"Answers given through a room and AMR, {title}", folds.answers_through_room_and_amr),
        ]
    return marked_as_leaky(tables) if results.leaky else tables


def marked_as_leaky(tables: list[Table]) -> list[Table]:
    return [replace(table, title=f"{table.title} (LEAKY)") for table in tables]


def detection_table(title: str, own: Detection, others: Mapping[str, Ranking | None]) -> Table:
    columns = {name: detection_rows(figures) for name, figures in {"this model": own, **others}.items() if figures}
    names = [name for name, cell in columns["this model"].items() if cell != NOTHING]
    rows = [[name, *(cells.get(name, NOTHING) for cells in columns.values())] for name in names]
    note = f"{own.cries} cries and {own.other_sounds} other sounds; threshold {own.threshold:g}."
    return Table(title, ["", *columns], rows, note)


def detection_rows(figures: Ranking) -> dict[str, str]:
    rows = {
        "AUC": decimal(figures.auc),
        "found at 1% false positives": percent(figures.found_at_1_percent, figures.cries),
    }
    if isinstance(figures, Detection):
        rows["found at the default threshold"] = counted(figures.found)
        rows["false positives at the default threshold"] = counted(figures.false_positives)
        rows["calibration error"] = decimal(figures.calibration_error)
    rows["AUC against rejected uploads from the same phones"] = decimal(figures.auc_against_rejected)
    for name, figure in figures.lookalikes_at_90_percent_found.items():
        rows[f"false positives at 90% found: {name}"] = counted(figure)
    return rows


def reason_table(title: str, figures: Reasons, teacher: Classification | None = None, ruling: bool = True) -> Table:
    models: dict[str, Classification] = {"this model": figures}
    if teacher:
        models["teacher"] = teacher
    models |= {name: figures.controls[key] for key, name in CONTROL_NAMES.items()}
    rows = [
        [name, percent(found.accuracy), percent(found.balanced_accuracy), percent(found.macro_f1), decimal(found.auc)]
        for name, found in models.items()
    ]
    recalls = "; ".join(f"{label} {counted(recall)}" for label, recall in figures.recall.items())
    note = (
        f"{figures.accuracy.clips} clips of {figures.accuracy.groups} groups. Recall: {recalls}. "
        f"Calibration error: {decimal(figures.calibration_error)}."
    )
    if ruling and figures.proven:
        note += f" The reasons are supported on {figures.accuracy.groups} unseen infants or recordings."
    elif ruling:
        note += f" The evidence does not support naming a reason: {'; '.join(figures.doubts)}."
    return Table(title, ["", "accuracy", "balanced accuracy", "macro-F1", "AUC"], rows, note)


def answer_table(title: str, answers: Answers) -> Table:
    names = list(next(iter(answers.values())))
    rows = [[kind, *(counted(given[name]) for name in names)] for kind, given in answers.items()]
    return Table(title, ["cry", *names], rows)
