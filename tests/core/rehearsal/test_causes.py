"""podwright's own refusals are told by names and codes, whatever their words."""

import json

import pytest

from webhook.core.rehearsal.causes import own_refusal
from webhook.core.review import Answer, DenialCode, write_response
from webhook.reports.problem import Problem


@pytest.mark.parametrize(
    ("code", "cause", "advice"),
    [
        (DenialCode.NODE_UNLABELLED, "other words", "label that node"),
        (DenialCode.NODE_UNREADABLE, "it lacks the label", "mend what the message names"),
    ],
)
def test_the_code_of_a_denial_chooses_the_advice(code, cause, advice):
    answer = json.loads(write_response("1", Answer(denial=Problem(code=code, cause=cause))))
    message = answer["response"]["status"]["message"]
    problem = own_refusal(f'admission webhook "require.podwright.dev" denied the request: {message}')
    assert problem.next_step.advice == advice
    assert problem.cause.startswith(f"podwright refuses, because {cause}, and")


@pytest.mark.parametrize(("words", "named"), [("no $(K8S_NODE_ZONE) yet", "K8S_NODE_ZONE"), ("no", "a variable")])
def test_the_variables_policy_is_known_by_its_name(words, named):
    problem = own_refusal(f"ValidatingAdmissionPolicy 'podwright-variables' with binding 'b' denied request: {words}")
    assert problem.code == "variable-missing" and named in problem.cause


def test_the_same_words_from_another_webhook_are_not_ours():
    assert own_refusal('admission webhook "a.example.com" denied the request: [node-unlabelled] no') is None
