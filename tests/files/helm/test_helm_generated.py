"""Generated charts, rendered by real Helm before and after the edit. PODWRIGHT_CHARTS=100 makes a larger run."""

import json
import os
import random
import shutil
import subprocess
from collections import Counter

import pytest
import yaml

from scripts.render_manifests import helm
from tests.files.helm.test_helm import migrate
from tests.support.generated_charts import as_kubernetes_reads, random_values, rewritten, write_chart

PROBES, RENDERS = 12, 6


def pods(chart, values):
    done = subprocess.run([helm(), "template", chart, "-f-"], input=json.dumps(values), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [as_kubernetes_reads(each) for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PODWRIGHT_CHARTS", "2"))))
def test_renders_differ_only_by_the_rewrite(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("HELM_BIN", str(helm()))
    rng, counts = random.Random(seed), Counter()
    keys = write_chart(tmp_path / "before", rng, PROBES)
    migrate(shutil.copytree(tmp_path / "before", tmp_path / "after"))
    for values in {}, *(random_values(rng, keys) for _ in range(RENDERS)):
        for old, new in zip(pods(tmp_path / "before", values), pods(tmp_path / "after", values), strict=True):
            counts["varied" if values else "default", "same" if old == new else "native"] += 1
            if old != new:
                expected = old | {"spec": {"containers": [rewritten(*old["spec"]["containers"])]}}
                assert new == expected, values.get(old["metadata"]["name"])
    print(f"\n{sorted(counts.items())}")
    assert counts["default", "native"]
