"""Results as titled tables of text: the one rendering behind the terminal, the model card and the reports."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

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
    "repeats_training": "are of groups that repeat audio of the training or validation split",
}
NOTHING = "-"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join("| " + " | ".join(map(markdown_text, line)) + " |" for line in lines)
        return f"**{markdown_text(self.title)}**\n\n{body}\n\n{markdown_text(self.note)}".strip()


def markdown_text(text: str) -> str:
    """Users' text with nothing in it that Markdown or HTML would act on."""
    return "".join(f"&#{ord(char)};" if char in "<>&|[]`*\\$" else char for char in " ".join(text.split()))


def decimal(figure: Mapping[str, Any] | None) -> str:
    return f"{figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})" if figure else NOTHING


def percent(figure: Mapping[str, Any] | None, of: int | None = None) -> str:
    """With `of`, also the count behind the share."""
    if not figure:
        return NOTHING
    count = f", {round(figure['value'] * of)} of {of}" if of else ""
    return f"{figure['value']:.1%} ({100 * figure['low']:.1f} to {100 * figure['high']:.1f}){count}"


def counted(figure: Mapping[str, Any] | None) -> str:
    return percent(figure, figure["clips"] if figure else None)


def left_out_sentence(left_out: Mapping[str, int]) -> str:
    causes = [f"{count} {LEFT_OUT_CAUSES[cause]}" for cause, count in left_out.items() if count]
    return (
        f"{sum(left_out.values())} clips were left out: {', and '.join(causes)}." if causes else "No clip was left out."
    )


def result_tables(results: Mapping[str, Any]) -> list[Table]:
    mark = " (LEAKY)" if any(caution.startswith("LEAKY") for caution in results["cautions"]) else ""
    tables = list(detection_tables(results))
    if "reasons" in results:
        tables.append(
            reason_table(
                "Reasons, test groups",
                results["reasons"],
                results.get("teacher", {}).get("reasons"),
                ruling="folds" not in results,
            )
        )
    if "answers" in results:
        tables.append(answer_table("Answers given, test groups", results["answers"]))
    if folds := results.get("folds"):
        title = f"{folds['count']} grouped folds"
        tables.append(reason_table(f"Reasons, {title}", folds["reasons"]))
        tables.append(answer_table(f"Answers given, {title}", folds["answers"]))
        tables.append(
            answer_table(f"Answers given through a room and AMR, {title}", folds["answers_through_room_and_amr"])
        )
    return [Table(table.title + mark, table.header, table.rows, table.note) for table in tables]


def detection_tables(results: Mapping[str, Any]) -> Iterator[Table]:
    clean = {
        "this model": results["detection"],
        "teacher": results.get("teacher", {}).get("detection"),
        "YAMNet": results.get("yamnet"),
    }
    noisy = {"this model": results.get("noisy"), "YAMNet": results.get("yamnet_noisy")}
    for title, models in (("Hearing a cry", clean), ("Hearing a cry in a room at 0 dB SNR", noisy)):
        columns = {name: detection_rows(figures) for name, figures in models.items() if figures}
        if columns:
            own: Any = models["this model"]
            names = [name for name, cell in columns["this model"].items() if cell != NOTHING]
            rows = [[name, *(cells.get(name, NOTHING) for cells in columns.values())] for name in names]
            note = f"{own['cries']} cries and {own['other_sounds']} other sounds; threshold {own['threshold']:g}."
            yield Table(title, ["", *columns], rows, note)


def detection_rows(figures: Mapping[str, Any]) -> dict[str, str]:
    lookalikes = figures.get("lookalikes_at_90_percent_found", {})
    return {
        "AUC": decimal(figures["auc"]),
        "found at 1% false positives": percent(figures["found_at_1_percent"], figures["cries"]),
        "found at the default threshold": counted(figures.get("found")),
        "false positives at the default threshold": counted(figures.get("false_positives")),
        "calibration error": decimal(figures.get("calibration_error")),
        "AUC against rejected uploads from the same phones": decimal(figures["auc_against_rejected"]),
        **{f"false positives at 90% found: {name}": counted(figure) for name, figure in lookalikes.items()},
    }


def reason_table(
    title: str, figures: Mapping[str, Any], teacher: Mapping[str, Any] | None = None, ruling: bool = True
) -> Table:
    models = {"this model": figures} | ({"teacher": teacher} if teacher else {})
    models |= {name: figures["controls"][key] for key, name in CONTROL_NAMES.items()}
    rows = [
        [name, *(percent(found[key]) for key in ("accuracy", "balanced_accuracy", "macro_f1")), decimal(found["auc"])]
        for name, found in models.items()
    ]
    recalls = "; ".join(f"{label} {counted(recall)}" for label, recall in figures["recall"].items())
    note = (
        f"{figures['accuracy']['clips']} clips of {figures['accuracy']['groups']} groups. Recall: {recalls}. "
        f"Calibration error: {decimal(figures['calibration_error'])}."
    )
    if ruling:
        note += (
            " The reasons are proven."
            if figures["proven"]
            else f" The reasons are unproven: {'; '.join(figures['doubts'])}."
        )
    return Table(title, ["", "accuracy", "balanced accuracy", "macro-F1", "AUC"], rows, note)


def answer_table(title: str, answers: Mapping[str, Any]) -> Table:
    names = list(next(iter(answers.values())))
    return Table(
        title, ["cry", *names], [[kind, *(counted(given[name]) for name in names)] for kind, given in answers.items()]
    )
