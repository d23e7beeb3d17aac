import hashlib
import json
import threading
import time

import pytest

from webhook.core.review import MOST_TOKENS, TooLarge, read_request
from webhook.server.cpu_limit import CpuBudget, CpuLimit


def review(padding):
    request = {"uid": "a-1", "object": padding}
    return json.dumps({"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}).encode()


@pytest.mark.parametrize("item", [[], {}, "", 1, [[[]]], {"a": {"a": 1}}])
def test_too_many_tokens_are_refused_before_parsing(item):
    with pytest.raises(TooLarge, match="750,000") as caught:
        read_request(review([item] * MOST_TOKENS))
    assert caught.value.uid == "a-1"


@pytest.mark.parametrize("text", ["[", ",", '"', '\\"{'])
def test_what_is_inside_a_string_does_not_count(text):
    assert read_request(review(text * 2 * MOST_TOKENS))["uid"] == "a-1"


def test_the_cpu_limit_counts_only_its_own_thread():
    limit = CpuLimit()
    neighbour = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"a", b"b", 3_000_000))
    limit.start(CpuBudget(0.1))
    try:
        neighbour.start()
        while neighbour.is_alive():
            time.sleep(0.01)
        began = time.thread_time()
        with pytest.raises(TimeoutError):
            while time.thread_time() < began + 10:
                pass
    finally:
        limit.stop()


def test_a_budget_lasts_over_several_attempts():
    limit, budget = CpuLimit(), CpuBudget(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(20):
            limit.start(budget)
            try:
                began = time.thread_time()
                while time.thread_time() < began + 0.15:
                    pass
            finally:
                limit.stop()
