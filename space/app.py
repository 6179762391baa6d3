"""Starts Bbcry's web page from the wheel beside this file."""

import os
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).parent

if os.environ.get("SPACES_ZERO_GPU"):
    import spaces

    @spaces.GPU
    def unused() -> None:
        """ZeroGPU starts only a Space that has such a function. Bbcry runs on the CPU, and spends no GPU time."""


if __name__ == "__main__":
    # A Space installs requirements.txt apart from its other files, so the wheel can't be listed there.
    with tempfile.TemporaryDirectory() as unpacked:
        for wheel in HERE.glob("bbcry_hf-*.whl"):
            zipfile.ZipFile(wheel).extractall(unpacked)
        sys.path.insert(0, unpacked)
        from bbcry_hf.app import serve

        model, examples = HERE / "model", HERE / "examples"
        serve(str(model) if model.exists() else None, examples=examples if examples.exists() else None, hosted=True)
