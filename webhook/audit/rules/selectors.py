from collections.abc import Iterator

from webhook.audit.finding import Remark, Rule
from webhook.policy import names
from webhook.policy.config import Config
from webhook.policy.objects import Object, dig

RULE = Rule("selector-conflict", "high", "A workload's selector must not exclude pods by a label that podwright adds.")


def check(obj: Object, config: Config) -> Iterator[Remark]:
    path = ("spec", "selector", "matchExpressions")
    expressions, template = dig(obj, *path), dig(obj, "spec", "template")
    if not isinstance(expressions, list) or template is None:
        return
    tests = [
        f"{key} {each['operator']}"
        for each in expressions
        if (key := str(dig(each, "key"))) in config.label_keys
        and each.get("operator") in ("DoesNotExist", "NotIn")
        and dig(template, "metadata", "labels", key) is None  # the author's label is never overwritten
        and (key not in config.facts or dig(template, "metadata", "annotations", names.TOPOLOGY) is None)
    ]
    if tests:
        message = f"its selector tests {', '.join(tests)}, so labelled pods would be orphaned and replaced without end"
        fix = f"drop the test, or annotate the pod template with {names.TOPOLOGY}: skip"
        yield Remark(RULE, "fail", "excludes-our-label", message, fix, path=path)
