import os
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import DATA, ROOT, bbcry, json_lines

import bbcry_hf


def test_the_docs_quote_the_shipped_evidence():
    for path, text in runpy.run_path(ROOT / "scripts/ship.py")["generated_docs"]().items():
        assert path.read_text() == text, "run scripts/ship.py"


def test_the_version_and_shell_completion():
    assert bbcry("--version").stdout == f"bbcry {bbcry_hf.__version__}\n"
    typed = {"_BBCRY_COMPLETE": "complete_bash", "COMP_WORDS": "bbcry scan --cal", "COMP_CWORD": "2"}
    assert bbcry(env=os.environ | typed).stdout.split() == ["--calibration"]


def test_the_benchmark_reports_ratios_from_one_run(monkeypatch):

    from bbcry_hf.benchmark import latency

    def known_times(calls, **_):
        assert calls["bbcry-edge"]().duration_s == 1
        assert calls["baseline"]()["logits"].shape == (1, 2)
        return {"baseline": 0.030, "bbcry-edge": 0.0002}

    monkeypatch.setattr(latency, "median_seconds", known_times)
    rows = latency.window_table(latency.time_windows(["bbcry-edge"])).rows
    assert rows == [["baseline", "30.000 ms", "1.0x"], ["bbcry-edge", "0.200 ms", "150.0x"]]


def test_timing_takes_each_calls_median(monkeypatch):
    from bbcry_hf.runtime import timing

    clock, costs = [0.0], iter([1, 2, 9, 4, 4, 4])

    def call():
        clock[0] += next(costs)

    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    assert timing.median_seconds({"a": call, "b": call}, rounds=1, round_s=10, warm_up=False) == {"a": 2, "b": 4}


def test_a_clone_without_symlinks_gives_a_wheel_that_works_without_torch(cry_file, tmp_path):
    unwanted = shutil.ignore_patterns(".*", "build", "runs", "data", "*.egg-info")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=unwanted)
    for link in [path for path in source.rglob("*") if path.is_symlink()]:  # as git on Windows checks them out
        target = str(link.readlink())
        link.unlink()
        link.write_text(target)
    arguments = ["publish", "bbcry-edge", "owner/page", "--space", "--dry-run", "--out", tmp_path / "space"]
    bbcry(*arguments, cwd=source)
    subprocess.run([sys.executable, "-m", "build", source, "--outdir", tmp_path], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    shutil.rmtree(source)
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names} == {"bbcry_hf", f"bbcry_hf-{bbcry_hf.__version__}.dist-info"}
    packaged = {
        "py.typed",
        "modeling/modeling_bbcry.py",
        "checkpoints/bbcry-v4/modeling_bbcry.py",
        "space/app.py",
        "app/static/live.js",
    }
    for built in (wheel, *tmp_path.glob("space/*.whl")):
        for name in packaged:
            assert zipfile.ZipFile(built).read(f"bbcry_hf/{name}") == (ROOT / "bbcry_hf" / name).read_bytes()

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", "--no-compile", wheel], check=True)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))

    def installed(*arguments):
        command = [tmp_path / "venv/bin/bbcry", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    recordings = [cry_file]
    if DATA.exists():
        cries = [line.split(",")[0] for line in (DATA / "clips.csv").read_text().splitlines() if ",cry,hungry," in line]
        recordings += [DATA / next(path for path in cries if path.endswith(suffix)) for suffix in (".3gp", ".caf")]
    for model in ("bbcry-edge", "bbcry-v4"):
        arguments = ["classify", "--json", "--model", model, *recordings]
        found, expected = json_lines(installed(*arguments)), json_lines(bbcry(*arguments).stdout)
        assert found[0]["crying"]
        for line, own in zip(found, expected, strict=True):
            assert line["cry_probability"] == pytest.approx(own["cry_probability"], abs=0.02)
    assert "1 bout" in installed("scan", cry_file, "--out", "diary")
    assert "modeling_bbcry.py" in installed("publish", "bbcry-edge", "owner/edge", "--dry-run", "--out", "staged")
