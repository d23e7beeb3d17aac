"""Prints each requirement of pyproject.toml pinned to its lower bound, so that an untrue bound fails to install."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    settings = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    project = settings["project"]
    for group in (
        settings["build-system"]["requires"],
        project["dependencies"],
        *project["optional-dependencies"].values(),
    ):
        for requirement in group:
            if not (found := re.match(r"([-\w]+)>=([\d.]+)", requirement)):
                raise SystemExit(f"error: {requirement} has no lower bound")
            print(f"{found[1]}=={found[2]}")
