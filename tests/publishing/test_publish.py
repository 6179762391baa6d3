import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, bbcry, ffmpeg, json_lines, needs_program, python, without_modules
from hub_stand_in import TOKEN
from huggingface_hub import ModelCard

import bbcry_hf

MODEL_FILES = {
    "README.md",
    "config.json",
    "configuration_bbcry.py",
    "cries.npz",
    "encoder.py",
    "network.py",
    "windows.py",
    "evidence.json",
    "front_ends.py",
    "model.safetensors",
    "modeling_bbcry.py",
    "onnx/model_int8.onnx",
    "onnx/pooling.onnx",
    "pooling.py",
    "preprocessor_config.json",
}
EDGE_FILES = MODEL_FILES | {"onnx/context_int8.onnx"}


@needs_program("ffmpeg")
def test_a_published_model_loads_every_way_and_its_cards_snippets_run(hub, cry_file, tmp_path):
    bbcry("publish", "bbcry-v4", "owner/bbcry-v4", env=hub.env)
    files = hub.repos["owner/bbcry-v4"]["files"]
    assert (set(files), len(hub.commits)) == (MODEL_FILES, 1)
    assert not any(
        secret.encode() in content
        for content in files.values()
        for secret in (TOKEN, f"{ROOT}/", "site-packages", "seen_groups")
    )

    phones = tmp_path / "recording.m4a"
    ffmpeg("-i", cry_file, "-ar", 44100, "-ac", 2, phones)
    with_transformers, with_package = re.findall(r"```python\n(.*?)```", files["README.md"].decode(), re.DOTALL)
    auto = "print(AutoModel.from_pretrained('owner/bbcry-v4', trust_remote_code=True).config)"
    out = python(
        without_modules("bbcry_hf") + "from transformers import AutoModel\n" + with_transformers + auto,
        env=hub.env,
        cwd=tmp_path,
    )
    assert "'label': 'pain'" in out
    assert '"model_type": "bbcry"' in out
    expected = bbcry_hf.load("bbcry-v4").classify(phones).cry_probability
    assert float(python(with_package, env=hub.env, cwd=tmp_path).split()[1]) == pytest.approx(expected)
    (verdict,) = json_lines(bbcry("classify", phones, "--model", "owner/bbcry-v4", "--json", env=hub.env).stdout)
    assert verdict["cry_probability"] == pytest.approx(expected)


def test_failures_are_clear_and_running_again_is_safe(hub):
    def refusal(repo="owner/edge", *options, **changes):
        return bbcry("publish", "bbcry-edge", repo, *options, env=hub.env | changes, status=1).stderr

    assert "no Hub token" in refusal(HF_TOKEN="")
    assert "does not accept the token" in refusal(HF_TOKEN="hf_wrong")
    assert "no permission" in refusal("stranger/edge")
    hub.drop_commits.append(True)
    assert "safe to run this again" in refusal()
    hub.drop_commits.clear()
    assert "is public" in refusal("owner/edge", "--private")
    hub.repos["owner/edge"]["files"]["onnx/model.onnx"] = b"of older weights"
    for _ in range(2):
        bbcry("publish", "bbcry-edge", "owner/edge", env=hub.env)
        assert set(hub.repos["owner/edge"]["files"]) == EDGE_FILES
    assert ("--license" in refusal("owner/typo", "--license", "cc-by-4"), "owner/typo" in hub.repos) == (True, False)
    assert "--hardware zero-a10g" in refusal("owner/page", "--space")
    bbcry("publish", "bbcry-edge", "owner/page", "--space", "--private", "--hardware", "zero-a10g", env=hub.env)
    assert hub.repos["owner/page"]["private"]
    assert b"python_version: 3.12" in hub.repos["owner/page"]["files"]["README.md"]
    assert {name.rpartition(".")[2] for name in hub.repos["owner/page"]["files"]} == {"md", "py", "txt", "whl"}


def test_a_users_model_gets_its_own_card_and_nothing_else_goes_up(trained, tmp_path):
    model = Path(shutil.copytree(trained, tmp_path / "model"))
    for stray in ("baby.wav", "optimizer.pt", "secret.json", "extra.py"):
        (model / stray).write_text("private")
    arguments = ["publish", model, "me/mine", "--dry-run", "--out", tmp_path / "out"]
    bbcry(*arguments, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    staged = {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*")}
    assert {name.replace("_int8", "") for name in staged} == {
        n.replace("_int8", "") for n in EDGE_FILES - {"cries.npz"}
    }
    card = ModelCard.load(tmp_path / "out/README.md")
    assert (card.data.pipeline_tag, card.data.library_name) == ("audio-classification", "transformers")
    assert card.data.eval_results[0].metric_value > 0.9
    assert "asphyxia: research output only" in card.text
    assert "Corvin" not in card.text
    assert "not empty" in bbcry(*arguments, status=1).stderr


def test_the_trainer_pushes_a_loadable_student(hub, tmp_path):
    source = f"""
import sys; sys.path.insert(0, {str(ROOT / "tests/training")!r})
from test_distillation import tiny_trainer
trainer = tiny_trainer("run", push_to_hub=True, hub_model_id="owner/student", max_steps=3)
trainer.train()
trainer.push_to_hub()
"""
    python(source, env=hub.env, cwd=tmp_path)
    assert set(hub.repos["owner/student"]["files"]) == {name for name in MODEL_FILES if "onnx" not in name} - {
        "evidence.json",
        "cries.npz",
    }
    load = (
        "import numpy, transformers; print(transformers.pipeline("
        "'audio-classification', 'owner/student', trust_remote_code=True)(numpy.ones(99)))"
    )
    assert "no_cry" in python(without_modules("bbcry_hf") + load, env=hub.env, cwd=tmp_path)
