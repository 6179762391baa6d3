"""Uploads a staged folder to the Hub in one commit, and reads it back."""

import filecmp
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, RepoCard, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id

from ..audio import SAMPLE_RATE
from ..audio.example import synthetic_cry
from ..errors import BbcryError
from ..runtime.checkpoint import CRIES_NAME, EVIDENCE_NAME
from ..runtime.classifier import load
from .space import stage_space
from .staging import stage_model

ZERO_GPU = SpaceHardware.ZERO_A10G.value
# Left from an earlier upload, these would be loaded with the new weights.
REPLACED = ["onnx/*.onnx", EVIDENCE_NAME, CRIES_NAME, "model/*", "examples/*", "bbcry_hf-*.whl"]


def stage(
    model: str,
    repo_id: str,
    folder: Path,
    space: bool = False,
    licence: str | None = None,
    examples: Path | None = None,
    hardware: str | None = None,
) -> list[Path]:
    """Writes what would be uploaded, and returns its files. Needs no network, unless `model` is on the Hub."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise BbcryError(f"{repo_id!r} is not a repository id such as owner/bbcry-v4") from error
    if hardware and hardware not in (choices := [choice.value for choice in SpaceHardware]):
        raise BbcryError(f"the Hub has no hardware {hardware!r}; choose from {', '.join(choices)}")
    if folder.exists() and any(folder.iterdir()):
        raise BbcryError(
            f"{folder} is not empty; give a new folder, so that nothing else is taken for part of the upload"
        )
    load(model)  # refuses a damaged checkpoint
    if space:
        stage_space(model, repo_id, folder, examples, hardware == ZERO_GPU)
    else:
        stage_model(model, repo_id, folder, licence)
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def publish(
    model: str,
    repo_id: str,
    private: bool = False,
    space: bool = False,
    licence: str | None = None,
    examples: Path | None = None,
    hardware: str | None = None,
) -> str:
    """Returns the repository's address. Running it again is safe."""
    if get_token() is None:
        raise BbcryError("there is no Hub token: run `hf auth login` or set HF_TOKEN, with a token that may write")
    api, kind = HfApi(), "space" if space else "model"
    with tempfile.TemporaryDirectory() as temporary:
        staged, returned = Path(temporary, "staged"), Path(temporary, "returned")
        files = stage(model, repo_id, staged, space, licence, examples, hardware)
        try:
            check_card(staged / "README.md", kind)
            settings: dict[str, Any] = {"space_sdk": "gradio", "space_hardware": hardware} if space else {}
            url = api.create_repo(repo_id, private=private, repo_type=kind, exist_ok=True, **settings)
            if private and not api.repo_info(url.repo_id, repo_type=kind).private:
                raise BbcryError(
                    f"{url.repo_id} already exists and is public, so nothing was uploaded; make it private first"
                )
            if hardware:  # a Space that was there already would keep its own
                api.request_space_hardware(url.repo_id, SpaceHardware(hardware))
            commit = api.upload_folder(
                repo_id=url.repo_id,
                repo_type=kind,
                folder_path=staged,
                commit_message=f"Publish the {kind}",
                delete_patterns=REPLACED,
            )
            names = [file.as_posix() for file in files]
            api.snapshot_download(
                url.repo_id, repo_type=kind, revision=commit.oid, local_dir=returned, allow_patterns=names
            )
        except HfHubHTTPError as error:
            raise BbcryError(refusal(error, repo_id)) from error
        except (httpx.HTTPError, OSError, RuntimeError) as error:  # a failed large upload is a RuntimeError
            raise BbcryError(
                f"the connection to the Hub failed ({type(error).__name__}); it is safe to run this again"
            ) from error
        _, changed, missing = filecmp.cmpfiles(staged, returned, names, shallow=False)
        if changed or missing:
            raise BbcryError(f"the Hub returned something else for {', '.join(changed + missing)}; run this again")
        if not space:
            load(returned).classify(synthetic_cry(), SAMPLE_RATE)
    return str(url)


def check_card(path: Path, kind: str) -> None:
    """Before a repository is made, since the Hub would refuse the upload and leave it empty."""
    try:
        RepoCard.load(path).validate(kind)
    except ValueError as error:
        raise BbcryError(f"the Hub refuses the card, so nothing was made; check --license: {error!s:.400}") from error


def refusal(error: HfHubHTTPError, repo_id: str) -> str:
    status = error.response.status_code
    if status == 401:
        return "the Hub does not accept the token: run `hf auth login` with one that may write"
    if status == 402:
        return (
            "the Hub wants a paid plan for this. A free account may have two Gradio Spaces, and only on ZeroGPU: "
            f"give --hardware {ZERO_GPU}"
        )
    if status in (403, 404):
        return f"the token has no permission to write to {repo_id}: check the owner's name and the token's rights"
    advice = "; it is safe to run this again" if status == 429 or status >= 500 else ""
    return f"the Hub answered {status} ({error.server_message or 'no reason given'}){advice}"
