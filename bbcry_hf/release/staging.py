"""Gathers exactly what goes to the Hub, by name: a model's files, or a Space's."""

import shutil
from importlib import metadata
from pathlib import Path

from .. import __version__
from ..errors import CheckpointError, require_extra
from ..files import copy_file, write_json, write_text
from ..names import SHIPPED_MODELS
from ..runtime.checkpoint import (
    CONFIG_NAME,
    EVIDENCE_NAME,
    FP32_NAME,
    HEARD_NAME,
    INT8_NAME,
    POOLING_NAME,
    WEIGHTS_NAME,
    Checkpoint,
)
from .card import model_card

PACKAGE = Path(__file__).parent.parent
PREPROCESSOR_NAME = "preprocessor_config.json"
LINKED = ("modeling", "space")
SPACE_FILES = ("README.md", "app.py", "requirements.txt")
# Read back from a hash, a group's name could be a child's.
PRIVATE_EVIDENCE = ("seen_groups", "run")


def copy_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """The weights and what belongs to them, with this package's own model code: never code from the source folder."""
    (folder / POOLING_NAME).parent.mkdir(parents=True, exist_ok=True)
    for name in (CONFIG_NAME, WEIGHTS_NAME, PREPROCESSOR_NAME):
        if not (checkpoint.folder / name).exists():
            raise CheckpointError(f"{checkpoint.folder} is not a whole checkpoint: it has no {name}")
        copy_file(checkpoint.folder / name, folder / name)
    for name in (INT8_NAME, FP32_NAME, POOLING_NAME, HEARD_NAME):
        if (checkpoint.folder / name).exists():
            copy_file(checkpoint.folder / name, folder / name)
    for module in model_code():
        shutil.copyfile(module, folder / module.name)
    if checkpoint.evidence:
        copy_file(checkpoint.folder / EVIDENCE_NAME, folder / EVIDENCE_NAME)


def package_folder(name: str) -> Path:
    """Where a subpackage's files are. A checkout keeps `modeling` and `space` beside the package, linked or not."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def model_code() -> list[Path]:
    modules = sorted(package_folder("modeling").glob("[!_]*.py"))
    if not modules:
        raise CheckpointError("this copy of Bbcry lacks the model's code; install it again")
    return modules


def stage_model(model: str, repo_id: str, folder: Path, licence: str | None = None) -> None:
    source = Checkpoint.open(model)
    copy_checkpoint(source, folder)
    (folder / HEARD_NAME).unlink(missing_ok=True)  # it would tell anyone who has a recording that it was used
    if source.evidence:
        write_json(
            folder / EVIDENCE_NAME,
            {key: value for key, value in source.evidence.items() if key not in PRIVATE_EVIDENCE},
        )
    if source.fastest_export is None:
        require_extra("export")
        from ..audio.example import synthetic_cry
        from .export import export_checkpoint

        export_checkpoint(folder, [synthetic_cry()], ["onnx-fp32"])  # exact, so it needs no real clips
    write_text(folder / "README.md", model_card(Checkpoint.open(folder), repo_id, licence))


def stage_space(model: str, repo_id: str, folder: Path) -> None:
    require_extra("demo")
    folder.mkdir(parents=True, exist_ok=True)
    for name in SPACE_FILES:
        shutil.copyfile(package_folder("space") / name, folder / name)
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
