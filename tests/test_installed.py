"""Each main job once, from its command. `.ci/wheel` runs these on the wheel, with the lowest versions allowed."""

import csv
import json
import subprocess

import pytest
from helpers import (
    BBCRY,
    DATA,
    bbcry,
    ffmpeg,
    free_port,
    hiss,
    json_lines,
    needs_data,
    needs_program,
    room_with_cries,
    running,
    write_audio,
)

from bbcry_hf.names import SHIPPED_MODELS

pytestmark = needs_program("ffmpeg")


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    source = write_audio(folder / "source.wav", room_with_cries(30, (10, 8)))
    ffmpeg("-i", source, "-ar", 44_100, "-metadata", "title=caf\udce9", folder / "night.mp3")  # a Latin-1 tag
    return folder / "night.mp3"


@needs_data
@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_classify_real_phone_recordings(model, tmp_path):
    with (DATA / "clips.csv").open() as file:
        cries = [row["path"] for row in csv.DictReader(file) if (row["label"], row["kind"]) == ("cry", "hungry")]
    phones = [[DATA / path for path in cries if path.endswith(suffix)][:10] for suffix in (".3gp", ".caf")]
    for files in phones:  # a model misses some cries
        assert (
            sum(line["crying"] for line in json_lines(bbcry("classify", "--json", "--model", model, *files).stdout))
            >= 7
        )
    ffmpeg("-i", DATA / "corvin/AMJ_D01.flac", "-ar", 44_100, tmp_path / "a.m4a")
    files = [tmp_path / "a.m4a", next(DATA.glob("esc10/chainsaw/*"))]
    verdicts = json_lines(bbcry("classify", "--json", "--model", model, *files).stdout)
    assert [verdict["crying"] for verdict in verdicts] == [True, False]


def test_classify_the_example_and_a_folder_on_two_cores(tmp_path):
    for number in range(40):
        write_audio(tmp_path / f"{number}.wav", hiss(1, number))
    verdicts = json_lines(bbcry("classify", "--example", tmp_path, "--threads", 2, "--json").stdout)
    assert [verdict["crying"] for verdict in verdicts] == [True] + [False] * 40


def test_scan(night, tmp_path):
    (episode,) = json_lines(bbcry("scan", night, "--json", "--out", tmp_path).stdout)
    assert episode["start_s"] == pytest.approx(10, abs=1)
    assert "<b>1</b>bout" in (tmp_path / "diary.html").read_text()


def test_listen(night):
    with night.open("rb") as stdin:
        events = json_lines(bbcry("listen", "-", "--json", stdin=stdin).stdout)
    assert [event["event"] for event in events] == ["listening", "started", "stopped", "cant_hear", "exited"]


def test_the_page(night):
    from gradio_client import Client, handle_file
    from websockets.sync.client import connect

    port = free_port()
    with running([*BBCRY, "demo", "--port", port], port, stdout=subprocess.DEVNULL):
        client = Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False)
        assert "A baby is crying" in client.predict(handle_file(night), "bbcry-edge", api_name="/classify")[0]
        with connect(f"ws://127.0.0.1:{port}/live") as socket:
            socket.send(json.dumps({"session": "a", "model": "bbcry-edge", "rate": 16_000}))
            socket.send((room_with_cries(5, (0, 5)) * 2**15).astype("<i2").tobytes())
            assert json.loads(socket.recv())["crying"]


def test_train_evaluate_and_export(trained, tone_corpus, cry_file, tmp_path):
    (results,) = json_lines(bbcry("evaluate", tone_corpus, "--model", trained, "--json").stdout)
    assert results["reasons"]["auc"]["value"] > 0.9
    exports = json_lines(bbcry("export", "bbcry-edge", "--clips", cry_file, "--out", tmp_path, "--json").stdout)
    assert [export["same_verdict"] for export in exports] == [1, 1, 1]
