"""What the release at commit f7d45cb wrote, from synthetic audio, still opens whole."""

import json
import shutil

import pytest
import torch
from helpers import RATE, ROOT, bbcry, json_lines, room_with_cries, write_audio

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.modeling import BbcryForAudioClassification
from bbcry_hf.monitor.log import read_log
from bbcry_hf.scanning.archive import read_note

RELEASED = ROOT / "tests/released/version-1"


@pytest.fixture
def night(tmp_path):
    return write_audio(tmp_path / "night.wav", room_with_cries(40, (10, 8)))


def test_a_checkpoint_gives_its_old_score_and_keeps_its_evidence(tmp_path):
    folder, cry = RELEASED / "checkpoint", synthetic_cry(3)
    classifier = bbcry_hf.load(folder)
    assert classifier.classify(cry, RATE).cry_probability == pytest.approx(0.7786, abs=0.005)
    assert classifier.checkpoint.evidence.clips > 0
    logits = BbcryForAudioClassification.from_pretrained(folder)(torch.from_numpy(cry)[None]).logits
    assert logits.softmax(1)[0, 1].item() == pytest.approx(0.7786, abs=0.03)
    bbcry("publish", folder, "me/old", "--dry-run", "--out", tmp_path / "staged")
    assert "AUC" in (tmp_path / "staged/README.md").read_text()


def test_a_calibration(night):
    def scanned(*options):
        return bbcry("scan", night, "--json", *options).stdout

    model = ("--model", RELEASED / "checkpoint")
    assert scanned(*model, "--calibration", RELEASED / "calibration.json") == scanned(*model, "--threshold", 0.1289809)


def test_a_monitor_with_a_calibration_for_replaced_weights_carries_on_and_says_so(night):
    with night.open("rb") as stdin:
        done = bbcry("listen", "-", "--json", "--calibration", RELEASED / "edge-calibration.json", stdin=stdin)
    listening, started, *_ = json_lines(done.stdout)
    assert ("default threshold is in use" in listening["message"], started["event"]) == (True, "started")


def test_an_event_log():
    (night,) = read_log(RELEASED / "events.jsonl")
    (episode,) = night.episodes
    assert (episode.start_s, episode.duration_s) == pytest.approx((10, 8), abs=1)
    assert (episode.reason, night.warnings) == ("discomfort", [])


def test_a_scan_folder_is_scanned_into_and_loses_nothing(night, tmp_path):
    folder = shutil.copytree(RELEASED / "scan", tmp_path / "scan")
    assert [len(read_note(note).episodes) for note in folder.glob(".finished/*")] == [1]
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    assert "1 bout" in bbcry("scan", night.name, "--out", folder, cwd=tmp_path).stdout
    assert {path: path.read_bytes() for path in before} == before


def test_a_calibration_for_the_replaced_v4_opens_with_the_default_threshold(tmp_path):
    digest = "d1eead9c219e2b113f819980c78e0395a637ae47369238acdd72e3795f295d35"
    stored = json.loads((RELEASED / "edge-calibration.json").read_text()) | {"digest": digest}
    (tmp_path / "home.json").write_text(json.dumps(stored))
    with pytest.warns(UserWarning, match="older weights"):
        classifier = bbcry_hf.load("bbcry-v4", calibration=tmp_path / "home.json")
    assert classifier.threshold == bbcry_hf.load("bbcry-v4").threshold
