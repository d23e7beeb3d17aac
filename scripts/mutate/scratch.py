"""A copy of the checkout, in which mutants are made and tested."""

import compileall
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from py_compile import PycInvalidationMode
from tempfile import TemporaryDirectory

from cosmic_ray.testing import run_tests
from cosmic_ray.work_item import TestOutcome

from scripts.mutate.mutants import Mutant

_QUICKLY = ("-xq", "--tb=line", "--assert=plain", "-p", "scripts.mutate.no_shrinking")


@contextmanager
def inside_a_copy(checkout: Path) -> Iterator[None]:
    """It has the uncommitted changes too."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=checkout, check=True, capture_output=True, text=True).stdout.split("\0")
    with TemporaryDirectory(prefix="podwright-mutants-") as folder, chdir(folder):
        for name in map(Path, names):
            if (checkout / name).is_file():
                name.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(checkout / name, name)
        # Checked by content, since a mutant can have the size and the second of the file that it replaces.
        compileall.compile_dir(".", quiet=2, invalidation_mode=PycInvalidationMode.CHECKED_HASH)
        yield


def failure_of(tests: list[Path], pytest_flags: list[str], seconds: float) -> str | None:
    """What pytest said, or "timeout". None if the tests pass."""
    # With PYTHONPATH, a `python -m webhook` that a test starts runs the copy too, and not the installed package.
    pytest = ["env", f"PYTHONPATH={Path.cwd()}", sys.executable, "-m", "pytest", *_QUICKLY]
    outcome, output = run_tests(shlex.join([*pytest, *pytest_flags, *map(str, tests)]), seconds)
    if outcome == TestOutcome.INCOMPETENT:
        sys.exit(f"cannot run pytest:\n{output}")
    return None if outcome == TestOutcome.SURVIVED else output or "no output"


def nearest_first(tests: list[Path], source: Path) -> list[Path]:
    """A run ends at its first failure, so start with the tests that import the module or are named after it."""
    module = ".".join(source.with_suffix("").parts)
    return sorted(tests, key=lambda test: (source.stem not in test.stem, module not in test.read_text()))


@contextmanager
def applied(mutant: Mutant) -> Iterator[None]:
    source = mutant.file.read_text()
    mutant.file.write_text(mutant.applied_to(source))
    try:
        yield
    finally:
        mutant.file.write_text(source)
