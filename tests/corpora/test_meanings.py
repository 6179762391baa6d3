"""Labels and columns are read as people write them, or refused by name."""

import pytest
from datasets import Dataset
from helpers import bbcry, hiss, write_audio

from bbcry_hf.corpora import read_corpus
from bbcry_hf.errors import CorpusError


def manifest(folder, *lines):
    (folder / "m.csv").write_text("\n".join(lines))
    return folder / "m.csv"


def labels_read(folder, *labels, column="label", given=None):
    path = manifest(folder, f"path,{column}", *(f"{number}.wav,{label}" for number, label in enumerate(labels)))
    return [clip.label for clip in read_corpus(path, given).clips]


@pytest.mark.parametrize(
    "other",
    ["not_cry", "Not crying", "non-cry", "NoCry", "no baby cry", "noise", "Silence", "902 - Noise", "baby_laugh"],
)
@pytest.mark.parametrize("cry", ["cry", "Crying", "baby_cry", "301 - Crying baby"])
def test_ordinary_spellings(cry, other, tmp_path):
    assert labels_read(tmp_path, cry, other, "pain") == ["cry", "no_cry", "pain"]


@pytest.mark.parametrize("labels", ["0 1", "0 cry", "no yes", "other pain", "negative cry", "chainsaw crying_baby dog"])
def test_a_label_that_could_be_either_is_refused_until_the_user_says(labels, tmp_path):
    first, *rest = labels.split()
    with pytest.raises(CorpusError, match=f"whether '{first}'"):
        labels_read(tmp_path, first, *rest)
    given = {first: "no_cry", rest[0]: "cry"}
    assert labels_read(tmp_path, first, *rest, given=given)[:2] == ["no_cry", "cry"]


def test_a_column_that_asks_about_crying_needs_no_more(tmp_path):
    assert labels_read(tmp_path, 1, 0, "TRUE", "no", column="is_cry") == ["cry", "no_cry", "cry", "no_cry"]
    assert labels_read(tmp_path, "cry", "no_cry", "fussy") == ["cry", "no_cry", "fussy"]
    with pytest.raises(CorpusError, match="no label 'nois'"):
        labels_read(tmp_path, "cry", "noise", given={"nois": "no_cry"})


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("onset,offset", "1.5,4"),
        ("start_time,end_time", "1.5,4"),
        ("Begin Time (s),End Time (s)", "1.5,4"),
        ("start,duration", "1.5,2.5"),
        ("offset,duration", "1.5,2.5"),
        ("onset_ms,offset_ms", "1500,4000"),
        ("tmin,tmax", "1.5,4"),
        ("startTime,stopTime", "0:00:01.5,0:00:04"),
        ("start,end,duration,start_date,total", "1.5,4,2.5,2027-01-01,9"),
    ],
)
def test_time_columns_in_manifests_and_datasets(header, cells, tmp_path):
    dataset = Dataset.from_list(
        [dict(zip(f"path,label,{header}".split(","), f"a,cry,{cells}".split(","), strict=True))]
    )
    for source in (manifest(tmp_path, f"path,label,{header}", f"a,cry,{cells}"), dataset):
        assert [(clip.start_s, clip.end_s) for clip in read_corpus(source).clips] == [(1.5, 4)]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("offset,x", "'offset' could be"),
        ("onset,begin", "more than one 'start'"),
        ("start_sample,end_sample", "'start_sample' counts"),
        ("t1,t2", "differ in t1, t2"),
        ("duration,x", "differ in duration"),
    ],
)
def test_ambiguous_times_are_refused_by_name(header, cause, tmp_path):
    with pytest.raises(CorpusError, match=cause):
        read_corpus(manifest(tmp_path, f"path,label,{header}", "a,cry,1,2", "a,cry,3,4"))


def test_inspect_shows_how_it_read_the_corpus(tmp_path):
    write_audio(tmp_path / "a.wav", hiss(5))
    path = manifest(tmp_path, "file,class,Baby ID,onset_ms,duration", "a.wav,1,x,0,1", "a.wav,noise,x,2000,1")
    lines = [" ".join(line.split()) for line in bbcry("inspect", path, "--label", "1=pain").stdout.splitlines()]
    assert {
        "no_cry 1 1 not crying noise",
        "pain 1 1 crying 1",
        "Groups: the column 'Baby ID'.",
        "Times: start in 'onset_ms' (milliseconds), duration in 'duration' (seconds).",
    } <= set(lines)
