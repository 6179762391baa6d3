"""Streams take what `classify` takes, and classifiers go where process pools send them."""

import pickle
import shutil

import numpy as np
import pytest
import soxr
import torch
from helpers import RATE, hiss, python, room_with_cries, write_audio

import bbcry_hf
from bbcry_hf import AudioError, BbcryError, CheckpointError
from bbcry_hf.runtime.episodes import Stream

NIGHT = room_with_cries(20, (5, 6))
FORMS = {
    "float64": lambda block: block.astype("f8"),
    "int16": lambda block: (block * 2**15).astype("i2"),
    "int32": lambda block: (block * 2**31).astype("i4"),
    "list of ints": lambda block: (block * 2**15).astype(int).tolist(),
    "samples first": lambda block: np.stack([block, block], 1),
    "channels first": lambda block: np.stack([block, -block]),
    "tensor": lambda block: torch.tensor(block, requires_grad=True)[None],
    "strided": lambda block: np.repeat(block, 2)[::2],
}
IN_PROCESSES = """
import multiprocessing, os, signal, sys
import bbcry_hf
classifier = bbcry_hf.load(sys.argv[1], threads=2)
expected = classifier.classify(sys.argv[2]).cry_probability
if not os.fork():
    signal.alarm(60)
    sys.exit(abs(classifier.classify(sys.argv[2]).cry_probability - expected) > 1e-4)
assert os.wait()[1] == 0
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        verdicts = pool.map_async(classifier.classify, [sys.argv[2]] * 2).get(90)
    assert all(abs(verdict.cry_probability - expected) < 1e-4 for verdict in verdicts)
print("the same")
"""


def spans(stream, blocks, *rate):
    changes = [change for block in blocks for change in stream.push(block, *rate)] + stream.finish()
    return [(change.episode.start_s, change.episode.end_s) for change in changes if not change.began]


@pytest.mark.parametrize("form", FORMS)
def test_a_stream_takes_every_kind_of_array(form, edge):
    blocks = np.split(NIGHT, [*range(4000, len(NIGHT), 4000), len(NIGHT) - 1, len(NIGHT)])
    stream = Stream(edge)
    assert spans(stream, map(FORMS[form], blocks)) == spans(Stream(edge), [NIGHT]) == [pytest.approx((5, 11), abs=0.6)]
    assert (stream.position_s, stream.dead) == (20, [])


def test_a_stream_takes_other_rates_and_files(edge, tmp_path):
    expected, blocks = spans(Stream(edge), [NIGHT]), np.array_split(soxr.resample(NIGHT, RATE, 44_100), 77)
    assert spans(Stream(edge, sample_rate=44_100), blocks) == spans(Stream(edge), blocks, 44_100) == expected
    halves = [write_audio(tmp_path / f"{number}.wav", half) for number, half in enumerate(np.split(NIGHT, [8 * RATE]))]
    assert spans(Stream(edge), halves) == expected


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.full(9, np.nan), RATE, "NaN"),
        (b"RIFF", RATE, "not bytes"),
        (bytearray(64), RATE, "not bytes"),
        ({"array": [0.0]}, RATE, "not dict"),
        (np.zeros((2, 2, 2)), RATE, "dimensions"),
        ([[0.0], [0.0, 0.0]], RATE, "several shapes"),
        (hiss(1), "16000", "must be a number"),
        (hiss(1), 16, "16 Hz"),
    ],
)
def test_bad_input_is_refused_alike_everywhere(audio, rate, cause, edge):
    for entry in (edge.classify, Stream(edge).push):
        with pytest.raises(AudioError, match=cause):
            entry(audio, rate)


def test_a_finished_stream_takes_no_more(edge):
    stream = Stream(edge)
    stream.push(NIGHT[: 9 * RATE + 99])
    assert (len(stream.finish()), stream.finish()) == (1, [])
    with pytest.raises(BbcryError, match="has finished"):
        stream.push(NIGHT)


@pytest.mark.parametrize("name", ["bbcry-edge", "bbcry-v4", "no export"])
def test_classifiers_survive_fork_and_pickling(name, cry_file, tmp_path):
    if name == "no export":
        name = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "copy", ignore=shutil.ignore_patterns("onnx"))
    assert python(IN_PROCESSES, name, cry_file) == "the same\n"


def test_a_pickle_never_runs_other_weights(cry_file, tmp_path):
    folder = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "copy")
    pickled = pickle.dumps(bbcry_hf.load(folder))
    shutil.copytree(bbcry_hf.checkpoint_path("bbcry-v4"), folder, dirs_exist_ok=True)
    with pytest.raises(CheckpointError, match="does not match"):
        pickle.loads(pickled).classify(cry_file)


def test_datasets_maps_a_classifier_over_processes(edge, cry_file):
    from datasets import Dataset

    paths = Dataset.from_dict({"path": [str(cry_file)] * 4})
    assert (
        list(paths.map(lambda row: {"crying": edge.classify(row["path"]).crying}, num_proc=2)["crying"]) == [True] * 4
    )
