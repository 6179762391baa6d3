"""`bbcry inspect` and `bbcry fetch`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import BbcryError, needs_extra
from ..names import NO_CRY
from ..text import span
from .output import CorpusArgument, Json, Labels, complain, renamings, say, say_json, say_table

app = typer.Typer()


@app.command()
def inspect(corpus: CorpusArgument, label: Labels = None, json: Json = False) -> None:
    """Count a corpus, and find what would spoil a study of it."""
    from ..corpora import read_corpus
    from ..corpora.audit import MIN_GROUPS, audit_corpus

    source = read_corpus(corpus, renamings(label))
    summary = audit_corpus(source).summary()
    if len({clip.part for clip in source.clips}) > 1 and not summary["unreadable"]:
        try:
            with needs_extra("train"):
                from ..evaluation.heard import copies_across_parts
        except BbcryError as error:
            complain(f"the corpus's own splits were not searched for shared audio: {error}")
        else:
            summary["copies_across_splits"] = copies_across_parts(source.clips)
    if json:
        say_json(summary)
    else:
        lengths = summary["duration_s"]
        say(
            f"{summary['name']}: {summary['clips']} clips in {summary['groups']} groups ({span(lengths['total'])})",
            "",
        )
        read_as = summary["read_as"]
        say_table(["label", "clips", "groups", "read as", "written as"], label_rows(summary["labels"], read_as))
        say("", f"Groups: {read_as['group']}.", f"Times: {read_as['times']}.")
        say(
            f"Clips last {lengths['shortest']:.1f} to {lengths['longest']:.1f} s (median {lengths['median']:.1f} s).",
        )
        say("Sample rates: " + ", ".join(f"{rate} Hz ({count})" for rate, count in summary["sample_rates"].items()))
        if summary["too_few_groups"]:
            say(f"Too few groups to test (fewer than {MIN_GROUPS}): {', '.join(summary['too_few_groups'])}")
        for paths in summary["duplicates_across_groups"]:
            say(f"The same audio in different groups: {', '.join(paths)}")
        for group, parts in summary["groups_across_splits"].items():
            say(f"LEAK: {group} is in the corpus's own {' and '.join(parts)} splits.")
        for path in summary.get("copies_across_splits", ()):
            say(f"LEAK: the sound of {path} is in another of the corpus's own splits too.")
        if summary["caution"]:
            say(summary["caution"])
    for path, warnings in summary["damaged"].items():
        complain(f"{path}: {'; '.join(warnings)}")
    for path, cause in summary["unreadable"].items():
        complain(f"{path}: {cause}")
    raise typer.Exit(int(bool(summary["unreadable"])))


def label_rows(labels: dict[str, Any], read_as: dict[str, Any]) -> Iterator[list[str]]:
    for label, counts in labels.items():
        meaning = "crying" if label in read_as["crying"] else "not crying" if label == NO_CRY else "unsure"
        spellings = [written for written, read in read_as["renamed"].items() if read == label]
        yield [label, str(counts["clips"]), str(counts["groups"]), meaning, ", ".join(spellings)]


@app.command()
def fetch(
    folder: Annotated[Path, typer.Argument(help="Where the audio goes.")] = Path("data"),
    source: Annotated[list[str] | None, typer.Option(help="Only this source, such as corvin. May be repeated.")] = None,
    mirror: Annotated[str | None, typer.Option(help="An address to use in place of GitHub's raw files.")] = None,
) -> None:
    """Download the open audio that the shipped models learned from. Run it again to resume."""
    from ..corpora import fetching

    count = fetching.fetch(folder, source, mirror or fetching.HOST)
    say(f"{count} files are in {folder}. Each keeps its publisher's licence: see clips.csv there.")
