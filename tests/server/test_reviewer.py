"""Whole reviews, from caches alone. The view has no client, so each look-up fails."""

import asyncio
import json

import pytest

from tests.objects import make_pod, owned_by
from tests.support.reviews import review
from webhook import names
from webhook.config import Config
from webhook.core.review import MOST_TOKENS
from webhook.core.view import ClusterView
from webhook.server.reviewer import Reviewer
from webhook.server.step_back.retries import OVERDUE_AFTER


@pytest.fixture
def reviewer():
    view = ClusterView(None, Config(), "podwright")
    view.namespaces.items["shop"] = {"metadata": {"name": "shop", "labels": {names.ENABLED: "true"}}}
    return Reviewer(view)


def response_to(reviewer, body, fail_closed=False):
    finishing = asyncio.wait_for(reviewer.answer(body.encode(), fail_closed=fail_closed), 20)
    return json.loads(asyncio.run(finishing))["response"]


@pytest.mark.parametrize("fail_closed", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        lambda: review({"spec": 1}, "shop"),
        lambda: review(make_pod(), "unknown"),
        lambda: review([1] * MOST_TOKENS, "shop"),
    ],
    ids=["the handler raises", "the namespace cannot be read", "too many tokens"],
)
def test_trouble_lets_the_pod_go_on_unchanged_unless_it_must_fail_closed(reviewer, body, fail_closed):
    response = response_to(reviewer, body(), fail_closed)
    assert response["allowed"] != fail_closed and "patch" not in response


def test_a_review_outlasts_a_rehearsal_that_never_ends(reviewer):
    """No worker runs here. The second ask is overdue, so it waits for its rehearsal."""
    body = review(make_pod(ownerReferences=owned_by("a")), "shop")
    first = response_to(reviewer, body)
    asyncio.run(asyncio.sleep(OVERDUE_AFTER))
    assert response_to(reviewer, body) == first and "patch" in first
