"""How the time to work out a Dockerfile's edit grows with its size, without the start of the process."""

import gc
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measure import interleave, ratio
from tests.support.dockerfiles import GET, TOOL
from webhook.files.dockerfile.source import Dockerfile
from webhook.files.sources.reading import read_inputs

SMALL = 12 * 1024
# What opens the file, and what is repeated to fill it.
SHAPES = {
    "many instructions": (f"FROM a\nRUN {GET}\n", "ENV V#=#\nCOPY f# /app/d#/\nRUN mkdir /d# && make $V# > /d#/log\n"),
    "one long RUN": (f"FROM a\nRUN {GET}", " && \\\n  cp f# /app/f#"),
    "many installs": ("", f"FROM a AS s#\nRUN {GET} && chmod +x {TOOL}\nFROM b\nCOPY --from=s# {TOOL} /bin/\n"),
}


def run() -> Iterator[str]:
    for title, (opening, unit) in SHAPES.items():
        count = SMALL // len(unit.replace("#", "0000"))
        texts = [opening + "".join(unit.replace("#", f"{n:04}") for n in range(each)) for each in (count, 10 * count)]
        small, large = interleave({str(len(text)): partial(_seconds, text) for text in texts}).values()
        yield f"a Dockerfile of 120 KiB against 12, {title}: {ratio(large, small)}; {median(large):.2f} s of CPU"


def _seconds(text: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Dockerfile").write_text(text)
        gc.collect()  # what the run before left
        gc.disable()  # as the commands do
        start = time.process_time()
        (dockerfile,) = read_inputs([f"{folder}/Dockerfile"]).contents
        seconds = time.process_time() - start
        gc.enable()
        if not isinstance(dockerfile, Dockerfile) or not dockerfile.edit:
            raise RuntimeError("the Dockerfile was not edited")
        return seconds
