import pytest

from tests.support import Space
from tests.support.diagnosing import doctor
from webhook import names


@pytest.mark.parametrize(("label", "mode"), [("declared", "declared"), ("verified", "verified"), ("misspelt", "keep")])
def test_a_namespace_is_told_its_own_probe_mode(install, label, mode):
    _, [line] = doctor(Space(install.plane, {names.ENABLED: "true", names.PROBES: label}), "config")
    assert line.endswith(f"probe mode {mode}")
