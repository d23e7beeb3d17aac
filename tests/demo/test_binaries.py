import time
from concurrent.futures import ThreadPoolExecutor

from webhook.demo import binaries


def test_fetches_at_the_same_time_share_one_download(tmp_path, monkeypatch):
    downloads = []

    def download(prefix, specs):
        downloads.append(specs)
        time.sleep(0.2)
        (prefix / "bin").mkdir(parents=True, exist_ok=True)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(binaries, "_download", download)
    with ThreadPoolExecutor(3) as pool:
        [folder] = set(pool.map(binaries.fetch, ["etcd 3.*"] * 3))
    assert folder.is_dir() and downloads == [("etcd 3.*",)]
