"""Gathers the web page's Space: its own files, a wheel of the running package, and perhaps a user's model."""

import shutil
from importlib import metadata
from pathlib import Path

from huggingface_hub import SpaceCard

from .. import __version__
from ..audio.example import CREDITS_NAME, example_recordings
from ..errors import needs_extra
from ..export.copying import PACKAGE, model_code, package_folder
from ..files import copy_file
from ..names import SHIPPED_MODELS
from .staging import stage_model

LINKED = ("modeling", "space")
ZERO_GPU_PYTHON = "3.12.12"  # ZeroGPU runs only certain versions
SPACE_FILES = ("README.md", "app.py", "requirements.txt")


def stage_space(model: str, repo_id: str, folder: Path, examples: Path | None = None, zero_gpu: bool = False) -> None:
    if examples:
        for file in (*example_recordings(examples), examples / CREDITS_NAME):
            copy_file(file, folder / "examples" / file.name)
    folder.mkdir(parents=True, exist_ok=True)
    for name in SPACE_FILES:
        shutil.copyfile(package_folder("space") / name, folder / name)
    if zero_gpu:
        card = SpaceCard.load(folder / "README.md")
        card.data["python_version"] = ZERO_GPU_PYTHON
        card.save(folder / "README.md")
    write_wheel(folder)
    if model not in SHIPPED_MODELS:
        stage_model(model, repo_id, folder / "model")


def package_files() -> dict[str, Path]:
    """Each file of the running package, by its place in a wheel."""
    files = {}
    for part in sorted(PACKAGE.iterdir()):
        source = package_folder(part.name) if part.name in LINKED else part
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            name = part.name / path.relative_to(source)
            if path.is_file() and not any(step.startswith((".", "__pycache__")) for step in name.parts):
                files[name.as_posix()] = path
    return files | {f"checkpoints/{model}/{module.name}": module for model in SHIPPED_MODELS for module in model_code()}


def write_wheel(folder: Path) -> None:
    """Packs the running package, since it is on no index and a build would need a checkout and a network."""
    with needs_extra("demo"):
        from wheel.wheelfile import WheelFile

    stem = f"bbcry_hf-{__version__}"
    installed = metadata.distribution("bbcry-hf")
    with WheelFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for name, path in package_files().items():
            wheel.write(path, f"{PACKAGE.name}/{name}")
        wheel.writestr(
            f"{stem}.dist-info/METADATA", installed.read_text("METADATA") or installed.read_text("PKG-INFO") or ""
        )
        wheel.writestr(f"{stem}.dist-info/entry_points.txt", installed.read_text("entry_points.txt") or "")
        wheel.writestr(
            f"{stem}.dist-info/WHEEL",
            "Wheel-Version: 1.0\nGenerator: bbcry\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
