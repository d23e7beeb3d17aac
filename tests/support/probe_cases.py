"""The table of probe commands and their verdicts."""

import yaml

from tests.support import ROOT

CASES = yaml.safe_load((ROOT / "tests/probes/rules/probes.yaml").read_text())
