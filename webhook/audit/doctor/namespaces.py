"""Is any namespace in scope, and are their labels spelt correctly?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.core.rules.scope import is_excluded, is_reserved, opt_in_labels, requires_topology, setting_warnings
from webhook.kube.objects import labels_of
from webhook.kube.types import Namespace
from webhook.reports.diagnosis import Diagnosis, first_few, ok, warn
from webhook.reports.problem import NextStep
from webhook.zones.doctor.zone_routing import routed_namespaces

_INCLUDE = "take it out of the config's excludeNamespaces, which wins over labels"


def _has_misspelt_label(namespace: Namespace) -> bool:
    enabled = labels_of(namespace).get(names.ENABLED, "true")
    return enabled not in ("true", "false") or bool(setting_warnings({}, namespace))


def _opt_in(exam: Examination) -> NextStep:
    labels = " ".join(opt_in_labels(exam.asked or {"metadata": {}}, exam.install.config))
    return NextStep(command=f"kubectl label namespace {exam.asked_namespace or 'NAME'} {labels} --overwrite")


def _nothing_in_scope(exam: Examination) -> Diagnosis:
    config = exam.install.config
    if config.namespaces == "opt-in":
        beside = ", other than excluded ones" if config.exclude_namespaces else ""
        return warn(f"no namespace has opted in{beside}", _opt_in(exam))
    eligible = [each for each in exam.active_namespaces if not is_reserved(each, config, exam.own_namespace)]
    if opted_out := [each["metadata"]["name"] for each in eligible if not is_excluded(each, config)]:
        return warn(f"no namespace is in scope: {first_few(opted_out)} opted out", _opt_in(exam))
    fix = "take one out of the config's excludeNamespaces, or create one that it does not cover"
    return warn("every namespace is excluded", fix)


def check(exam: Examination) -> Diagnosis:
    config, opt_in = exam.install.config, _opt_in(exam)
    if exam.asked and is_reserved(exam.asked, config, exam.own_namespace):
        return warn(f"{exam.asked_namespace} is never in scope", "use another namespace")
    if exam.asked and is_excluded(exam.asked, config):
        return warn(f"{exam.asked_namespace} is excluded", _INCLUDE)
    in_scope = exam.namespaces_in_scope
    touches_pods = exam.asked_namespace in in_scope if exam.asked_namespace else bool(in_scope)
    only_routed = [] if touches_pods else routed_namespaces(exam)
    if exam.asked_namespace and not touches_pods and not only_routed:
        return warn(
            f"{exam.asked_namespace} is not in scope",
            NextStep(f"if the rehearsal below is ok, run {opt_in}", opt_in.command),
        )
    if misspelt := [each["metadata"]["name"] for each in exam.active_namespaces if _has_misspelt_label(each)]:
        fix = f"{names.ENABLED} takes true or false, {names.PROBES} keep, verified or declared, "
        fix += f"and {names.TOPOLOGY} require or skip"
        return warn(f"a podwright label has an unknown value on {first_few(misspelt)}", fix)
    unguarded = [each for each in exam.active_namespaces if requires_topology(each) and not exam.install.in_scope(each)]
    if excluded := [each["metadata"]["name"] for each in unguarded if is_excluded(each, config)]:
        return warn(f"require has no effect on {first_few(excluded)}, which is excluded", _INCLUDE)
    if unguarded:
        which = first_few([each["metadata"]["name"] for each in unguarded])
        return warn(f"require has no effect on {which}, which has not opted in", opt_in)
    if only_routed:
        return ok(f"zone routing only, which changes no pod: {first_few(only_routed)}")
    if not in_scope:
        return _nothing_in_scope(exam)
    return ok(f"in scope: {first_few(in_scope)}")
