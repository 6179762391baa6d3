import json
import shutil

import numpy as np
import pytest

import bbcry_hf
from bbcry_hf.evaluation.intervals import share
from bbcry_hf.reporting.results import result_tables
from bbcry_hf.reporting.tables import counted
from bbcry_hf.runtime.checkpoint import Checkpoint


def with_evidence(folder, change):
    shutil.copytree(bbcry_hf.checkpoint_path(), folder, dirs_exist_ok=True)
    evidence = json.loads((folder / "evidence.json").read_text())
    change(evidence)
    (folder / "evidence.json").write_text(json.dumps(evidence))
    return Checkpoint.open(folder)


def test_an_interval_that_says_nothing_is_not_printed():
    assert counted(share(np.array(list("aabb")), np.ones(4))) == "100.0%, 4 of 4"
    assert counted(share(np.array(list("aabb")), np.array([1, 1, 1, 0]))) == "75.0% (50.0 to 100.0), 3 of 4"


def test_the_ruling_says_what_it_rests_on(edge):
    notes = " ".join(table.note for table in result_tables(edge.checkpoint.evidence))
    assert ("supported on 16 unseen infants" in notes, "proven" in notes) == (True, False)


def test_a_random_split_of_the_first_release_is_still_leaky(tmp_path):
    checkpoint = with_evidence(tmp_path, lambda evidence: evidence["recipe"].update(split="random"))
    assert all(table.title.endswith("(LEAKY)") for table in result_tables(checkpoint.evidence))


def test_evidence_that_breaks_its_schema_names_no_reason(tmp_path):
    checkpoint = with_evidence(tmp_path, lambda evidence: evidence["folds"]["reasons"].update(proven="false"))
    with pytest.raises(bbcry_hf.CheckpointError, match=r"folds\.reasons\.proven"):
        bbcry_hf.load(checkpoint.folder)
