import logging
import shutil

import pytest
from helpers import (
    ROOT,
    bbcry,
    json_lines,
)
from transformers.utils.logging import set_tqdm_hook

import bbcry_hf
import bbcry_hf.modeling
from bbcry_hf import BbcryError
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.export import exporting


def test_exports_agree_with_torch_and_hold_no_local_path(cry_file, tone_corpus, tmp_path):
    done = bbcry(
        "export",
        "bbcry-edge",
        "--clips",
        cry_file,
        "--clips",
        tone_corpus / "hunger/infant0",
        "--out",
        tmp_path,
        "--json",
    )
    exports = json_lines(done.stdout)
    assert [entry["format"] for entry in exports] == ["onnx-fp32", "onnx-int8", "torchscript"]
    assert all(entry["same_verdict"] == 1 and entry["window_ms"] > 0 for entry in exports)
    assert not any(
        b"site-packages" in path.read_bytes() or bytes(ROOT) in path.read_bytes() for path in tmp_path.glob("onnx/*")
    )
    assert bbcry_hf.load(tmp_path).classify(cry_file).crying


def test_an_export_that_disagrees_is_an_error_and_is_not_written(cry_file, tmp_path, monkeypatch):
    folder = shutil.copytree(
        bbcry_hf.checkpoint_path("bbcry-edge"), tmp_path / "model", ignore=shutil.ignore_patterns("onnx")
    )

    def spoiled(model, _):
        model.network.classifier.weight.data *= -1
        return model

    monkeypatch.setattr(exporting, "arranged_for_int8", spoiled)
    with pytest.raises(BbcryError, match="disagrees"):
        exporting.export_checkpoint(folder, [synthetic_cry()], ["onnx-int8"])
    assert not (folder / "onnx").exists()
    with pytest.raises(BbcryError, match="disagrees"):
        exporting.export_model("bbcry-edge", [cry_file], tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_loading_and_exporting_leave_the_callers_logging_and_bars_alone(tmp_path):
    folder = shutil.copytree(bbcry_hf.checkpoint_path(), tmp_path / "model", ignore=shutil.ignore_patterns("onnx"))
    logging.disable(logging.DEBUG)
    try:
        exporting.export_checkpoint(folder, [synthetic_cry()], ["torchscript"])
        assert (logging.root.manager.disable, set_tqdm_hook(None)) == (logging.DEBUG, None)
    finally:
        logging.disable(logging.NOTSET)
