import csv
import os
from datetime import datetime

import numpy as np
import pytest
from helpers import RATE, bbcry, json_lines, room_with_cries, write_audio
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from bbcry_hf.runtime.episodes import Stream
from bbcry_hf.runtime.rules import EpisodeRules
from bbcry_hf.runtime.tracking import Episode, episodes_in
from bbcry_hf.scanning.night import Night

NIGHT = room_with_cries(61, (10, 8), (21, 6), (50, 11))[: -RATE // 4]
EXPECTED = [pytest.approx((10, 27), abs=1), pytest.approx((50, 60.75), abs=1)]


def run(classifier, blocks):
    stream = Stream(classifier)
    return [change for block in blocks for change in stream.push(block)] + stream.finish()


def spans(classifier, log_odds, **rules):
    logits = np.float32([[-odds, -0.7, -0.7] for odds in log_odds])
    episodes = episodes_in(classifier.decision, logits, (len(logits) + 1) / 2, EpisodeRules(0.5, **rules))
    return [(episode.start_s, episode.end_s) for episode in episodes]


@given(st.lists(st.integers(0, len(NIGHT)), max_size=40))
def test_the_result_never_depends_on_the_blocks(edge, cuts):
    assert run(edge, np.split(NIGHT, sorted(cuts))) == run(edge, [NIGHT])


def test_the_alert_comes_within_three_seconds_and_the_end_is_the_files(edge):
    began, _, _, last = run(edge, [NIGHT])
    assert 10 < began.at_s <= 13
    assert last.episode.end_s == 60.75


def test_hysteresis_minimum_length_and_pauses(edge):
    quiet, cry, faint = [-9] * 20, [4] * 10, [-1] * 20
    assert spans(edge, quiet + faint + quiet) == []
    assert spans(edge, quiet + cry + faint + quiet) == [(10.5, 25.0)]
    assert spans(edge, [*quiet, 9, 9, *quiet]) == []
    assert spans(edge, quiet + cry + quiet, min_duration_s=6) == []
    assert len(spans(edge, quiet + cry + quiet[:6] + cry + quiet)) == 1
    assert len(spans(edge, quiet + cry + quiet + cry + quiet)) == 2
    assert len(spans(edge, quiet + cry + quiet + cry + quiet, max_pause_s=15)) == 1


def test_scan_writes_every_format_and_names_stay_text(tmp_path):
    name = '=1+1 "<b>".flac'
    write_audio(tmp_path / name, NIGHT)
    episodes = json_lines(
        bbcry("scan", name, "--json", "--out", "out", "--start", "2026-03-01 23:59:30", cwd=tmp_path).stdout
    )
    assert list(episodes[0])[:5] == ["path", "start_s", "end_s", "cry_probability", "reason"]
    assert [(episode["start_s"], episode["end_s"]) for episode in episodes] == EXPECTED
    rows = list(csv.DictReader((tmp_path / "out/episodes.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["path"], row["start_time"][:16]) for row in rows] == [
        (f"'{name}", "2026-03-01T23:59"),
        (f"'{name}", "2026-03-02T00:00"),
    ]
    labels = (tmp_path / f"out/{name}.labels.txt").read_text().splitlines()
    assert [tuple(map(float, line.split("\t")[:2])) for line in labels] == EXPECTED
    grid = textgrid.openTextgrid(str(tmp_path / f"out/{name}.TextGrid"), includeEmptyIntervals=False)
    assert [(entry.start, entry.end) for entry in grid.getTier("crying").entries] == EXPECTED
    page = (tmp_path / "out/diary.html").read_text()
    assert all(text in page for text in ("&lt;b&gt;", "Sunday 01 March 2026", "Monday 02 March 2026", "longest"))


def test_crying_is_shared_out_between_hours_and_days():
    night = Night("", 7200, [Episode(1500, 2400, 1, None)], start=datetime(2026, 1, 1, 23, 30))
    minutes = {
        day[:3]: [(hour.label, round(hour.crying_s / 60)) for hour in hours] for day, hours in night.days().items()
    }
    assert minutes == {"Thu": [("23:00", 5)], "Fri": [("00:00", 10), ("01:00", 0)]}


def test_a_folder_resumes_but_not_from_stale_results(tmp_path):
    paths = [write_audio(tmp_path / "in" / name, NIGHT) for name in ("a/night.wav", "b/night.wav")]
    arguments = ["scan", tmp_path / "in", "--json", "--out", tmp_path / "out"]
    first = bbcry(*arguments).stdout
    assert len(list(tmp_path.glob("out/*.TextGrid"))) == 2
    status = paths[0].stat()
    paths[0].write_bytes(bytes(status.st_size))  # would be an error, were it read again
    os.utime(paths[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert bbcry(*arguments).stdout == first
    paths[0].touch()
    assert ["error" in line for line in json_lines(bbcry(*arguments, status=1).stdout)] == [True, False, False]
    assert "bbcry:" in bbcry("scan", paths[1], "--out", paths[1] / "out", status=1).stderr


def test_a_dask_cluster_gives_the_same_episodes(tmp_path):
    from distributed import Client, LocalCluster

    for name in "abc":
        write_audio(tmp_path / f"{name}.wav", NIGHT)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        remote = bbcry("scan", ".", "--json", "--dask", cluster.scheduler_address, cwd=tmp_path).stdout
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 1
    assert remote == bbcry("scan", ".", "--json", cwd=tmp_path).stdout
