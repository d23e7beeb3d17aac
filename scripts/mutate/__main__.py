"""`make mutate`: prints which test notices each mutant, if any, and a score for each package."""

import argparse
import json
import re
import shlex
import sys
import time
from pathlib import Path

from scripts.mutate.mutants import mutants_of, sample
from scripts.mutate.scratch import applied, failure_of, inside_a_copy, nearest_first

PACKAGES = ("topology", "probes", "zones", "server", "files/removal")
LONGEST_CLEAN_RUN = 3600
_FAILED_TEST = re.compile(r"^(?:FAILED|ERROR) ([^\s\[]+)", re.MULTILINE)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make mutate ARGS=", description=__doc__)
    parser.add_argument("packages", nargs="*", default=PACKAGES, help=f"in webhook/; default: {' '.join(PACKAGES)}")
    parser.add_argument("--sample", type=int, metavar="N", help="mutants for each package; default: all")
    parser.add_argument("--seed", type=int, default=1, help="chooses the sample")
    parser.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="source files to leave alone")
    parser.add_argument("--tests", nargs="+", type=Path, metavar="FILE", help="default: all in tests/PACKAGE")
    parser.add_argument("--pytest", type=shlex.split, default=[], metavar="FLAGS", help="as in --pytest='-k stall'")
    parser.add_argument("--survivors", action="store_true", help="count what the last run killed as killed")
    arguments = parser.parse_args()
    if arguments.sample is not None and arguments.sample < 1:
        parser.error("--sample must be at least 1")
    return arguments


def score(package: str, arguments: argparse.Namespace, record: Path) -> str:
    """`record` keeps the outcome of each mutant for the next run."""
    files = [file for file in Path("webhook", package).rglob("*.py") if not any(map(file.match, arguments.exclude))]
    mutants = [mutant for file in files for mutant in mutants_of(file)]
    tests = arguments.tests or sorted(Path("tests", package).rglob("test_*.py"))
    if not mutants or not tests:
        sys.exit(f"webhook/{package} has no code to mutate" if tests else f"tests/{package} has no tests; pass --tests")

    started = time.monotonic()
    if failure := failure_of(tests, arguments.pytest, LONGEST_CLEAN_RUN):
        sys.exit(f"the tests of {package} fail without any mutant:\n{failure}")
    patience = 3 * (time.monotonic() - started) + 10

    outcomes: dict[str, str] = json.loads(record.read_text()) if arguments.survivors and record.exists() else {}
    chosen = sample(mutants, arguments.sample, arguments.seed)
    for mutant in chosen:
        if outcomes.get(mutant.name) == "killed":
            continue
        with applied(mutant):
            failure = failure_of(nearest_first(tests, mutant.file), arguments.pytest, patience)
        outcome = outcomes[mutant.name] = {None: "survived", "timeout": "timed out"}.get(failure, "killed")
        record.write_text(json.dumps(outcomes, indent=1))
        print(f"{outcome}: {mutant.file}:{mutant.line}: {mutant.change}", flush=True)
        if killer := _FAILED_TEST.search(failure or ""):
            print(f"  by {killer[1]}", flush=True)
    caught = sum(outcomes[mutant.name] != "survived" for mutant in chosen)
    return f"{package}: caught {caught} of {len(chosen)} ({caught / len(chosen):.0%}), out of {len(mutants)} mutants"


def main() -> None:
    arguments, checkout = parse_arguments(), Path.cwd()
    records = checkout / ".cache" / "mutants"
    records.mkdir(parents=True, exist_ok=True)
    with inside_a_copy(checkout):
        for package in arguments.packages:
            print(score(package, arguments, records / f"{Path(package).name}.json"), flush=True)


if __name__ == "__main__":
    main()
