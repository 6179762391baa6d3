import os
import subprocess
import sys

import numpy as np
import pytest
from formats import ORDINARY
from helpers import bbcry, ffmpeg, free_port, serving, tone, write_audio
from hub_stand_in import TOKEN, hub_handler
from hypothesis import settings

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side
# httpcore2 overflows on a timeout of over 24 days, which some machines set for a slow mirror of the Hub.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 3600))
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

TINY_RECIPE = """
mixed_precision = false
test = 0.4
model = {{ hidden_size = 32, intermediate_size = 32, num_attention_heads = 2, num_conv_pos_embeddings = 8 }}
teacher = {{ name = "{teacher}", epochs = 3, batch_size = 8, learning_rate = 3e-3, head_learning_rate = 5e-3 }}
stages = [{{ epochs = 6, batch_size = 8, learning_rate = 3e-3 }}]
"""


@pytest.fixture(scope="session")
def edge():
    return bbcry_hf.load("bbcry-edge")


@pytest.fixture(scope="session")
def cry_file(tmp_path_factory):
    return write_audio(tmp_path_factory.mktemp("cry") / "cry.wav", synthetic_cry())


@pytest.fixture(scope="session")
def tiny_wav2vec2(tmp_path_factory):
    import torch
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    torch.manual_seed(0)
    config = Wav2Vec2Config(
        conv_dim=[32] * 7,
        hidden_size=48,
        intermediate_size=48,
        num_attention_heads=2,
        num_hidden_layers=3,
        num_conv_pos_embeddings=8,
    )
    folder = tmp_path_factory.mktemp("wav2vec2")
    Wav2Vec2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_recipe(tiny_wav2vec2):
    path = tiny_wav2vec2 / "recipe.toml"
    path.write_text(TINY_RECIPE.format(teacher=tiny_wav2vec2))
    return path


@pytest.fixture(scope="session")
def tone_corpus(tmp_path_factory):
    """Two classes of synthetic tones that any model can learn, as class/infant/file."""
    folder = tmp_path_factory.mktemp("tones")
    for label, hertz in (("asphyxia", 300), ("hunger", 1500)):
        for infant in range(8):
            for take in range(2):
                audio = tone(hertz + 7 * infant + take, 2, seed=hertz + 2 * infant + take)
                if label == "hunger":  # in bursts, since wav2vec2's first norm hides most of a steady tone's pitch
                    audio *= np.arange(len(audio)) % 4000 < 2000
                write_audio(folder / label / f"infant{infant}" / f"{take}.wav", audio)
    return folder


@pytest.fixture(scope="session")
def trained(tone_corpus, tiny_recipe, tmp_path_factory):
    """A user's own model of cries alone, from one `bbcry train`."""
    out = tmp_path_factory.mktemp("run")
    bbcry("train", tone_corpus, "--recipe", tiny_recipe, "--out", out)
    return out / "model"


@pytest.fixture
def launch():
    """Runs a script as two CPU processes on loopback."""

    def run(*arguments):
        options = [
            "--multi_gpu",
            "--num_processes",
            2,
            "--main_process_ip",
            "127.0.0.1",
            "--main_process_port",
            free_port(),
        ]
        command = [sys.executable, "-m", "accelerate.commands.launch", *options, *arguments]
        environment = os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, timeout=900)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture
def hub(tmp_path):
    handler = hub_handler()
    with serving(handler) as address:
        handler.env = os.environ | {
            "HF_ENDPOINT": address,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
        }
        yield handler


@pytest.fixture(scope="session")
def ordinary_files(cry_file, tmp_path_factory):
    """One synthetic cry in every ordinary form, among the strays that real folders hold."""
    folder = tmp_path_factory.mktemp("ordinary") / "cry"
    folder.mkdir()
    for name, options in ORDINARY.items():
        ffmpeg("-i", cry_file, *options.split(), f"file:{folder / name}")
    for stray in (".DS_Store", "._a.flac", "notes.doc"):
        (folder / stray).write_text("not audio")
    return folder
