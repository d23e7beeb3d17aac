"""Is the ServiceAccount confined to podwright's keys, with every fact among them?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.reports.diagnosis import Diagnosis, Grade, first_few


def check(exam: Examination) -> Diagnosis:
    version = "admissionregistration.k8s.io/v1"
    policy, binding = (
        exam.cluster.find(path(resource, name=names.INSTALL_NAME, version=version))
        for resource in ("validatingadmissionpolicies", "validatingadmissionpolicybindings")
    )
    if not policy or not binding:
        return Diagnosis(
            Grade.WARN,
            "no admission policy limits what podwright's ServiceAccount may write",
            "set admissionPolicy.enabled",
        )
    allowed = "".join(variable["expression"] for variable in policy["spec"].get("variables") or ())
    facts = [key for key in exam.install.config.facts if not key.startswith("podwright.dev/")]
    if refused := [key for key in facts if f'"{key}"' not in allowed]:
        fix = "add facts through the chart's values, which update the ValidatingAdmissionPolicy too"
        return Diagnosis(Grade.FAIL, f"running pods cannot be given {first_few(refused)}", fix)
    return Diagnosis(Grade.OK, "the ServiceAccount may change only podwright's labels and annotations")
