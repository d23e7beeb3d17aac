import re
import tomllib

from tests.support import ROOT


def test_no_uvicorn_newer_than_the_locked_one_is_allowed():
    """`make test` runs the locked version, and `make test-lowest` the lowest."""
    [locked] = re.findall(r"(?m)^uvicorn==(\S+)", (ROOT / "requirements.lock").read_text())
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [allowed] = (each for each in requirements if each.startswith("uvicorn"))
    assert allowed.endswith(f",<={locked}")
