"""A git repository of this checkout's files, for a test to release from."""

import json
import os
import re
import shutil
import subprocess
import sys

from tests.support import ROOT

# Whoever runs the tests may have these set for a real release.
OWNERS_VARIABLES = re.compile(r"REGISTRY.*|COSIGN_.*|IMAGE|TAG|BASE|PLATFORMS|MAKEFLAGS")


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Checkout:
    def __init__(self, folder, version):
        self.folder, self.dist = folder, folder / "dist" / version
        for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
            if (ROOT / name).is_file() and not name.startswith("tests/"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, folder / name)
        self.set_version(version)
        self.git("init")
        self.git("add", ".")
        self.git("commit", "-m", "Release")

    def git(self, *arguments):
        settings = {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": os.environ["PATH"]}
        identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        return run("git", *identity, *arguments, cwd=self.folder, env=settings).strip()

    def set_version(self, version):
        file = self.folder / "pyproject.toml"
        file.write_text(re.sub(r'(?m)^version = ".*"', f'version = "{version}"', file.read_text()))

    def release(self, env=None, **variables):
        inherited = {name: value for name, value in os.environ.items() if not OWNERS_VARIABLES.fullmatch(name)}
        settings = [f"{name}={value}" for name, value in {"VENV": sys.prefix, **variables}.items()]
        command = ["make", "--silent", f"--old-file={sys.prefix}/ready", "release", *settings]
        return subprocess.run(command, cwd=self.folder, env=inherited | (env or {}), capture_output=True, text=True)


def sbom_packages(file):
    return {(each["name"].lower(), each.get("versionInfo")) for each in json.loads(file.read_text())["packages"]}


def locked_packages(*, marked):
    """`marked`: also those that only some systems need."""
    pins = re.findall(r"(?m)^([\w.-]+)==(\S+) (;?)", (ROOT / "requirements.lock").read_text())
    assert len(pins) > 20
    return {(name, version) for name, version, marker in pins if marked or not marker}
