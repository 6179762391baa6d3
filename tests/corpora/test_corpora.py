import csv
import io
import json
import time
from functools import partialmethod
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import numpy as np
import pytest
from datasets import Audio, ClassLabel, Dataset
from helpers import DATA, RATE, bbcry, hiss, json_lines, needs_data, python, serving, without_modules, write_audio
from hypothesis import given
from hypothesis import strategies as st

from bbcry_hf import load_audio
from bbcry_hf.audio.encoding import encode
from bbcry_hf.corpora import Clip, fetching, fold_splits, read_corpus, split_clips
from bbcry_hf.corpora.audit import audit_corpus
from bbcry_hf.corpora.columns import parse_seconds
from bbcry_hf.corpora.corpus import load_clips
from bbcry_hf.errors import CorpusError

CLEAN = "path,label,group,start,end\nbébé/a.wav,pain,zoé,0.5,1.5\nbébé/b.wav,no_cry,max,,\n"
SAVED = {
    "excel": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "european": CLEAN.replace(",", ";").replace("0.5;1.5", "0,5;1,5").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title and blanks": ("My cries,,\n\n" + CLEAN + ",,,,\n").encode(),
    "typed": CLEAN.replace("path,label", " Path , LABEL")
    .replace("pain,zoé", "Pain , ZOÉ ")
    .replace("no_cry", "No cry")
    .encode(),
    "windows paths": CLEAN.replace("/", "\\").replace("1.5", "0:00:01.5").encode(),
}
clips = st.lists(
    st.builds(
        Clip,
        st.just(""),
        st.sampled_from("abc"),
        st.sampled_from("ghijklmnop"),
        check=st.sampled_from([False] * 9 + [True]),
    ),
    min_size=1,
    max_size=60,
)


@pytest.mark.parametrize("form", SAVED)
def test_manifests_work_as_spreadsheets_save_them(form, tmp_path):
    paths = [str(write_audio(tmp_path / "bébé" / name, hiss(2))) for name in ("a.wav", "b.wav")]
    (tmp_path / "m.csv").write_bytes(SAVED[form])
    assert read_corpus(tmp_path / "m.csv").clips == [
        Clip(paths[0], "pain", "zoé", start_s=0.5, end_s=1.5),
        Clip(paths[1], "no_cry", "max"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,pain,,1,2", "no group"),
        ('a,pain,x,"1,234",2000', "thousands"),
        ("a,pain,x,1:30,", "not a time"),
        ("a,pain,x,3,2", "not after"),
        ("a,b,c,1,5,2", "more cells"),
    ],
)
def test_an_ambiguous_row_is_named(row, cause, tmp_path):
    (tmp_path / "m.csv").write_text(f"path,label,group,start,end\n{row}\n")
    with pytest.raises(CorpusError, match=f"line 2: .*{cause}"):
        read_corpus(tmp_path / "m.csv")


@pytest.mark.parametrize("text", ["1200.5", "1200,5", "1,200.5", "1.200,5", "1\xa0200,5", "0:20:00.5", "1200.5 s"])
def test_times_are_read_however_they_are_written(text):
    assert parse_seconds(text) == 1200.5


def test_a_group_may_go_by_another_name_and_stray_marks_make_no_new_class(tmp_path):
    (tmp_path / "a.csv").write_text("path,label,recording,Infant\na.wav,Pain.,1,Zoe\nb.wav,pain\0,2,zoe\n")
    assert {(clip.label, clip.group) for clip in read_corpus(tmp_path / "a.csv").clips} == {("pain", "zoe")}


def test_stretches_of_one_file_are_cut_exactly(tmp_path):
    path = write_audio(tmp_path / "long.wav", hiss(20))
    spans, whole = [(15.0, None), (3.5, 9.25), (0.0, 4.096), (4.096, 5.0)], load_audio(path)
    for (start, end), audio in zip(
        spans, load_clips([Clip(str(path), "", "", start_s=s, end_s=e) for s, e in spans]), strict=True
    ):
        np.testing.assert_array_equal(audio, whole[round(start * RATE) : end and round(end * RATE)])
    with pytest.raises(CorpusError, match="before a clip's start"):
        list(load_clips([Clip(str(path), "", "", start_s=30)]))


@given(clips, st.integers(0, 9))
def test_no_group_spans_two_splits_and_check_is_never_trained_on(clips, seed):
    folds = fold_splits(clips, 3, 0.2, seed)
    for split in (split_clips(clips, 0.2, 0.3, seed), *folds):
        groups = [{clips[index].group for index in part} for part in (split.train, split.validation, split.test)]
        assert sum(map(len, groups)) == len(set.union(*groups))
        assert not any(clips[index].check for index in split.train + split.validation)
    tested = [index for fold in folds for index in fold.test]
    assert len(tested) == len(set(tested))


def test_splits_are_stratified_and_fixed_by_the_seed():
    clips = [
        Clip("", label, f"{label}{number}") for label, count in (("rare", 5), ("common", 50)) for number in range(count)
    ]
    split = split_clips(clips, 0.1, 0.3, 0)
    assert [
        sum(clips[index].label == "rare" for index in part) for part in (split.train, split.validation, split.test)
    ] == [2, 1, 2]
    assert split == split_clips(clips, 0.1, 0.3, 0) != split_clips(clips, 0.1, 0.3, 1)


def test_inspect_finds_copies_and_says_what_ungrouped_files_cannot_rule_out(tmp_path):
    for name, seed in (("pain/a.wav", 0), ("pain/b.wav", 1), ("Hunger/c.flac", 0)):
        write_audio(tmp_path / name, hiss(1, seed))
    (summary,) = json_lines(bbcry("inspect", tmp_path, "--json").stdout)
    assert (summary["clips"], summary["groups"], summary["sample_rates"]) == (3, 3, {"16000": 3})
    assert summary["labels"] == {"hunger": {"clips": 1, "groups": 1}, "pain": {"clips": 2, "groups": 2}}
    assert summary["duplicates_across_groups"] == [[str(tmp_path / "Hunger/c.flac"), str(tmp_path / "pain/a.wav")]]
    assert summary["too_few_groups"] == ["hunger", "pain"]
    assert "nothing rules out" in bbcry("inspect", tmp_path).stdout


def test_a_truncated_recording_is_used_and_named(tmp_path, caplog):
    path = write_audio(tmp_path / "pain" / "cut.wav", hiss(4))
    path.write_bytes(path.read_bytes()[: 2 * 3 * RATE])
    assert "cut.wav: the recording is cut short" in bbcry("inspect", tmp_path).stderr
    audit = audit_corpus(read_corpus(tmp_path))
    audit.require_readable()
    assert (audit.durations_s, "cut short" in caplog.text) == ({0: pytest.approx(3, abs=0.01)}, True)


def test_an_upload_and_its_copy_count_once(tmp_path):
    app = "0d1ad73e-4c5e-45f3-85c4-9a3cb71e8856"
    for name in (
        f"raw/{app.upper()}-1-1.0-m-04-hu.caf",
        f"clean/hungry/{app}-1-1.0-m-04-hu.wav",
        f"raw/{app}-2-1.0-m-04-bp.3gp",
    ):
        write_audio(tmp_path / name, hiss(1))
    assert sorted((clip.label, clip.group, clip.path[-3:]) for clip in read_corpus(tmp_path).clips) == [
        ("belly_pain", app, "3gp"),
        ("hungry", app, "caf"),
    ]


def test_a_dataset_is_read_from_memory_and_from_disk(cry_file, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    dataset = Dataset.from_dict(
        {"audio": [{"bytes": cry_file.read_bytes(), "path": "x.wav"}] * 2, "label": [1, 0], "speaker_id": [7, 8]}
    )
    dataset = dataset.cast_column("label", ClassLabel(names=["hunger", "pain"])).cast_column(
        "audio", Audio(decode=False)
    )
    dataset.save_to_disk(tmp_path / "saved")
    for source in (dataset, tmp_path / "saved"):
        corpus = read_corpus(source)
        assert [(clip.label, clip.group) for clip in corpus.clips] == [("pain", "7"), ("hunger", "8")]
        np.testing.assert_array_equal(corpus.clips[0].load(), load_audio(cry_file))


@pytest.mark.parametrize("layout", ["parquet", "metadata.csv", "metadata.jsonl", "folders"])
def test_a_dataset_is_read_by_its_hub_id_and_its_own_splits_are_merged(layout, hub, tmp_path):
    files = {}
    for seconds, (split, label, infant) in enumerate([("train", "pain", "a"), ("test", "hunger", "a")], start=1):
        content = write_audio(tmp_path / "take.wav", hiss(seconds)).read_bytes()
        row = {"file_name": "take.wav", "label": label, "infant": infant}
        if layout == "parquet":
            table = Dataset.from_list([row | {"audio": {"bytes": content, "path": "take.wav"}}])
            table.cast_column("audio", Audio()).to_parquet(tmp_path / "table")
            files[f"data/{split}-00000-of-00001.parquet"] = (tmp_path / "table").read_bytes()
        elif layout == "folders":
            files[f"data/{split}/{label}/{infant}/take.wav"] = content
        else:
            text = json.dumps(row) if layout.endswith("jsonl") else f"{','.join(row)}\n{','.join(row.values())}"
            files |= {f"{split}/take.wav": content, f"{split}/{layout}": text.encode()}
    hub.repos["owner/cries"] = {"files": files, "private": False}
    (summary,) = json_lines(bbcry("inspect", "owner/cries", "--json", env=hub.env).stdout)
    assert (summary["name"], list(summary["labels"]), summary["groups"]) == ("owner/cries", ["hunger", "pain"], 1)
    assert summary["duration_s"]["total"] == 3
    assert "can't be fetched from the Hub" in bbcry("inspect", "owner/none", env=hub.env, status=1).stderr


UPLOADS = [f"{digit * 36}-1430000000-1.0-m-04-{reason}" for digit, reason in (("a", "hu"), ("b", "ti"))]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["bath/ABC/ABC_B01", "Jab/XYZ/XYZ_D01"], ["bath", "jab"]),
        (["train/bath/ABC_B01", "test/jab/XYZ_D01"], ["bath", "jab"]),
        (["ABC/ABC_B01", "XYZ/XYZ_D01"], ["discomfort", "pain"]),
        (["OpenData/ABC_B01", "OpenData/XYZ_D01"], ["discomfort", "pain"]),
        (["train/ABC_B01", "test/XYZ_D01"], ["discomfort", "pain"]),
        ([f"cry/{UPLOADS[0]}", f"no_cry/{UPLOADS[1]}"], ["cry", "no_cry"]),
        ([f"donateacry-android/{UPLOADS[0]}", f"donateacry-ios/{UPLOADS[1]}"], ["hungry", "tired"]),
    ],
)
def test_own_class_folders_outrank_the_labels_in_a_public_corpuss_names(names, labels, tmp_path):
    for name in names:
        write_audio(tmp_path / f"{name}.wav", hiss(1))
    clips = sorted(read_corpus(tmp_path).clips, key=lambda clip: clip.group)
    assert [clip.label for clip in clips] == labels
    assert [clip.group for clip in clips] in (["ABC", "XYZ"], ["a" * 36, "b" * 36])


def test_fetch_resumes_and_gives_a_readable_corpus(tmp_path):
    rows = [
        row for row in csv.DictReader(fetching.shipped_table("clips.csv").splitlines()) if row["corpus"] == "librosa"
    ]
    files = [tmp_path / "host" / row["repo"] / row["commit"] / row["source_path"] for row in rows]
    for file in files[1:]:
        write_audio(file, hiss(1))
    with serving(
        type(
            "Handler",
            (SimpleHTTPRequestHandler,),
            {"__init__": partialmethod(SimpleHTTPRequestHandler.__init__, directory=tmp_path / "host")},
        )
    ) as host:
        arguments = ["fetch", tmp_path / "data", "--source", "librosa", "--mirror", host]
        assert "1 file(s) were not fetched" in bbcry(*arguments, status=1).stderr
        write_audio(files[0], hiss(70))
        files[1].unlink()  # it is not asked for again
        bbcry(*arguments)
    assert [len(clip.load()) / RATE for clip in read_corpus(tmp_path / "data").clips] == [60] + [1] * (len(rows) - 1)


@needs_data
def test_the_real_corpora():
    corvin, everything = read_corpus(DATA / "corvin"), read_corpus(DATA)
    assert (len(corvin.clips), len({clip.group for clip in corvin.clips}), corvin.labels) == (
        213,
        16,
        ["discomfort", "pain"],
    )
    assert len(read_corpus(DATA / "donateacry").clips) == 943
    assert everything.labels == ["no_cry", "discomfort", "pain"]
    assert {clip.source for clip in everything.clips if clip.has_reason} == {"corvin"}
    assert all(fetching.shipped_table(name).encode() == (DATA / name).read_bytes() for name in fetching.TABLES)


def test_fetch_cuts_stretches_from_one_download_waits_when_told_and_needs_no_torch(tmp_path):
    rows = [row for row in csv.DictReader(io.StringIO(fetching.shipped_table("more.csv"))) if row["corpus"] == "esc50"]
    rows = [row for row in rows if row["source_path"] == rows[0]["source_path"]]
    content, asked = encode(hiss(max(float(row["end_s"]) for row in rows))), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(time.monotonic())
            self.send_response(429 if len(asked) == 1 else 200)
            self.send_header("Retry-After", "2")
            self.end_headers()
            self.wfile.write(content if len(asked) > 1 else b"")

    source = "from bbcry_hf.corpora.fetching import *; fetch_rows(json.loads(sys.argv[1]), Path('.'), sys.argv[2])"
    with serving(Handler) as host:
        python(without_modules("torch", "scipy") + f"import json\n{source}", json.dumps(rows), host, cwd=tmp_path)
    assert (len(asked), asked[1] - asked[0] >= 2) == (2, True)
    lengths = [len(load_audio(tmp_path / row["path"])) / RATE for row in rows]
    assert lengths == pytest.approx([float(row["end_s"]) - float(row["start_s"] or 0) for row in rows], abs=0.01)
