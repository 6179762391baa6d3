import json

import numpy as np
import pytest
from helpers import (
    DATA,
    ROOT,
    bbcry,
    hiss,
    json_lines,
    tone,
    write_audio,
)


def test_the_study_runs_on_chillantos_layout(tiny_recipe, tmp_path):
    """Synthetic tones, under the real names where those are at hand."""
    classes = ("asphyxia", "deaf", "hunger", "normal", "pain")
    names = [
        f"1s_{label}/{10 * c + r:04}{s:03}030.wav"
        for c, label in enumerate(classes)
        for r in range(5)
        for s in range(2)
    ]
    if DATA.exists():
        names = (DATA / "chillanto-names.txt").read_text().split()
    for seed, name in enumerate(names):
        write_audio(tmp_path / "corpus" / name, tone(300 * (1 + classes.index(name.split("/")[0][3:])), 1, seed))
    for stray in ("Full_asphyxia/63.wav", "FullNormal/9a.wav", "1s_pain/notes.doc"):
        write_audio(tmp_path / "corpus" / stray, hiss(1))
    (summary,) = json_lines(bbcry("inspect", tmp_path / "corpus", "--json").stdout)
    assert (summary["clips"], summary["groups"]) == ((2268, 73) if DATA.exists() else (50, 25))

    quick = [
        f"--set={section}.{change}" for section in ("teacher", "stages") for change in ("epochs=1", "batch_size=32")
    ]
    arguments = [
        "study",
        tmp_path / "corpus",
        "--recipe",
        tiny_recipe,
        "--out",
        tmp_path / "study",
        *quick,
        "--uncached",
        "--seeds=1",
    ]
    bbcry(*arguments)
    results = json.loads((tmp_path / "study/results.json").read_text())
    assert results["labels"] == list(classes)
    assert results["figures"]["MFCC + SVM"]["accuracy"]["value"] > 0.9
    assert [results["models"][name]["layers"] for name in ("adaptive KD", "v2", "v3", "v4")] == [8, 6, 4, 2]
    assert np.sum(results["models"]["v4"]["layer_weights"], axis=1) == pytest.approx([1, 1], abs=1e-3)
    page = (tmp_path / "study/report.html").read_text()
    assert all(f"Table {number}" in page for number in range(2, 6))
    assert (page.count("data:image/svg"), "http" in page) == (3, False)
    assert "Training the student" not in bbcry(*arguments).stderr


def test_random_folds_on_two_processes_are_marked_as_leaky_everywhere(tone_corpus, tiny_recipe, tmp_path, launch):
    quick = ["--set=teacher.epochs=1", "--set=stages.epochs=1", "--split", "random", "--folds", 2, "--seeds", 2]
    out = launch(ROOT / "scripts/study.py", tone_corpus, "--recipe", tiny_recipe, "--out", tmp_path, *quick)
    assert (out.count("Table 2"), "test groups and 2 seeds" in out) == (1, True)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["leaky"], results["figures"]["v4"]["accuracy"]["clips"]) == (True, 32)
    for text in (out, (tmp_path / "report.html").read_text()):
        assert all("LEAKY" in line for line in text.splitlines() if "Table " in line)
