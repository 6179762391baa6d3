"""Label files, as Audacity, Praat and ELAN save them."""

import pympi
import pytest
from helpers import bbcry, hiss, json_lines, write_audio
from praatio import textgrid

from bbcry_hf.corpora import read_corpus
from bbcry_hf.corpora.corpus import ONE_BABY_CAUTION
from bbcry_hf.errors import CorpusError

MARKS = [(1.5, 4.0, "pain"), (12.0, 14.25, "fatigué")]


def audacity(path, encoding="utf-8", newline="\n", point="."):
    lines = ["1.500000\t4.000000\tPain ", "\\\t300.0\t2000.0", "8.0\t8.0\ta point", "12.000000\t14.250000\tfatigué", ""]
    path.with_suffix(".txt").write_bytes(newline.join(lines).replace(".", point).encode(encoding))


def praat(path, encoding, form):
    grid, target = textgrid.Textgrid(0, 20), path.with_suffix(".TextGrid")
    grid.addTier(textgrid.IntervalTier("Cries", MARKS, 0, 20))
    grid.addTier(textgrid.IntervalTier("notes", [(2, 3, "door")], 0, 20))
    grid.addTier(textgrid.PointTier("events", [(5, "click")], 0, 20))
    grid.save(str(target), form, True)
    target.write_bytes(target.read_text("utf-8").replace("\n", "\r\n").encode(encoding))


def elan(path, origin_ms):
    document = pympi.Eaf()
    document.add_linked_file(f"file:///C:/elsewhere/{path.name}", time_origin=str(origin_ms))
    for start_s, end_s, label in MARKS:
        document.add_annotation("default", int(1000 * start_s) - origin_ms, int(1000 * end_s) - origin_ms, label)
    document.to_file(str(path.with_suffix(".eaf")))


@pytest.mark.parametrize(
    ("save", "options"),
    [
        (audacity, ()),
        (audacity, ("utf-8-sig", "\r\n", ",")),
        (audacity, ("cp1252", "\r")),
        (praat, ("utf-16", "long_textgrid")),
        (praat, ("latin-1", "short_textgrid")),
        (elan, (0,)),
        (elan, (1000,)),
    ],
)
def test_every_way_of_saving_gives_the_same_clips(save, options, tmp_path):
    save(write_audio(tmp_path / "night 1.wav", hiss(20)), *options)
    (tmp_path / "README.txt").write_text("Recorded at home.")
    assert [(clip.start_s, clip.end_s, clip.label) for clip in read_corpus(tmp_path).clips] == MARKS
    quiet = [clip for clip in read_corpus(tmp_path, {"unlabelled": "no_cry"}).clips if clip.label == "no_cry"]
    assert [(clip.start_s, clip.end_s) for clip in quiet] == [(5, 11), (15.25, 20)]


def test_what_is_ambiguous_or_damaged_is_named(tmp_path):
    path = write_audio(tmp_path / "a.wav", hiss(20))
    audacity(path)
    elan(path, 0)
    assert len(read_corpus(tmp_path).clips) == 2
    for name, text, message in (
        ("a.txt", "1\t2\tpain\n", "differently"),
        ("a.txt", "1\t2\tpain\n3\tpain\n", "line 2"),
        ("a.eaf", "<ANNOTATION", "ELAN"),
        ("b.txt", "1\t2\tpain\n", "no recording"),
    ):
        (tmp_path / name).write_text(text)
        with pytest.raises(CorpusError, match=message):
            read_corpus(tmp_path)


def test_one_long_recording_an_infant_keeps_infants_apart_and_one_baby_is_split_by_day(tmp_path):
    for infant in "ab":
        audacity(write_audio(tmp_path / "many" / infant / "night.wav", hiss(20)))
    corpus = read_corpus(tmp_path / "many")
    assert ({clip.group for clip in corpus.clips}, corpus.has_real_groups) == ({"a", "b"}, True)
    for day in range(1, 7):
        for label in ("pain", "tired"):
            write_audio(tmp_path / "one" / label / "anna" / f"2027-01-0{day} 21.3{len(label)}.wav", hiss(1))
    corpus = read_corpus(tmp_path / "one")
    assert (sorted({clip.group for clip in corpus.clips})[::5], corpus.cautions) == (
        ["2027-01-01", "2027-01-06"],
        [ONE_BABY_CAUTION],
    )


def test_inspect_names_what_crosses_a_corpuss_own_splits(tmp_path):
    for part, infant, seed in (("train", "anna", 0), ("train", "ben", 1), ("test", "anna", 2), ("test", "dan", 3)):
        write_audio(tmp_path / part / "pain" / infant / "a.wav", hiss(4, seed, 0.1))
    copy = write_audio(tmp_path / "test/pain/carl/a.flac", hiss(4, 1, 0.1)[5000:] / 2)
    (summary,) = json_lines(bbcry("inspect", tmp_path, "--json").stdout)
    assert (summary["groups_across_splits"], summary["copies_across_splits"]) == (
        {"anna": ["test", "train"]},
        [str(copy)],
    )


@pytest.mark.parametrize("header", ["path,prediction", "File;p_hunger", "path,label,asphyxia,hunger"])
def test_a_table_of_predictions_gets_intervals_controls_and_a_leak_check(header, tone_corpus, tmp_path):
    rows = [header]
    for path in sorted(tone_corpus.rglob("0.wav")):
        name, label = path.relative_to(tone_corpus), path.parts[-3]
        hunger = float((label == "hunger") != (path.parts[-2] == "infant0"))
        cells = {
            "path,prediction": f",{'hunger' if hunger else 'asphyxia'}",
            "File;p_hunger": f";{hunger}".replace(".", ","),
        }
        rows.append(f"{name}{cells.get(header, f',{label},{1 - hunger},{hunger}')}")
    (tmp_path / "found.csv").write_text("\n".join(rows))
    text = bbcry("evaluate", tone_corpus, "--predictions", tmp_path / "found.csv").stdout
    assert all(
        part in text for part in ("87.5%", "hears only the background", "8 of the 8 tested groups", "16 have no")
    )
