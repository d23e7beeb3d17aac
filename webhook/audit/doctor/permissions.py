"""Whether the ServiceAccount has what it needs."""

from collections.abc import Iterable, Iterator

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, dig
from webhook.kube.rbac import Permission
from webhook.names import INSTALL_NAME


def missing_permissions(
    cluster: Cluster, namespace: str, permissions: Iterable[Permission], chart_values: Object
) -> Iterator[str]:
    account = {
        "user": f"system:serviceaccount:{namespace}:{INSTALL_NAME}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
    }
    needs = {
        (verb, each.plural, each.group, namespace if each.own_namespace else "", each.name): None
        for each in permissions
        if is_needed(each, chart_values)
        for verb in each.verbs.split()
    }
    for verb, resource, group, scope, name in needs:
        target = {"verb": verb, "group": group, "namespace": scope, "name": name}
        target["resource"], _, target["subresource"] = resource.partition("/")
        review = {"spec": {**account, "resourceAttributes": target}}
        if not cluster.send("POST", path("subjectaccessreviews"), body=review)["status"]["allowed"]:
            yield f"{verb} {resource}"


def is_needed(permission: Permission, chart_values: Object) -> bool:
    if permission.unless and dig(chart_values, *permission.unless.split(".")) is not False:
        return False
    if not permission.when:
        return True
    name, _, wanted = permission.when.partition("=")
    value = dig(chart_values, *name.split("."))
    return bool(value == wanted if wanted else value)
