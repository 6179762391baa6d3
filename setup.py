"""The one build step that pyproject.toml can't state."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithModelCode(build_py):
    """Each shipped checkpoint links to `modeling/`. A zip, or a clone on Windows, has one-line stubs in their place."""

    def run(self) -> None:
        super().run()
        for config in Path(self.build_lib).glob("bbcry_hf/checkpoints/*/config.json"):
            for module in Path("modeling").glob("[!_]*.py"):
                shutil.copyfile(module, config.with_name(module.name))


setup(cmdclass={"build_py": BuildWithModelCode})
