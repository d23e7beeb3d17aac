from typing import Annotated, Literal

from typer import Exit, Option

from webhook import progress
from webhook.cli.options import AsGroups, AsUser, Connection, Context, Kubeconfig, RequestTimeout
from webhook.reports.terminal import emit


@progress.shown()
def doctor(
    namespace: Annotated[
        str | None, Option("--namespace", "-n", help="Rehearse this namespace's workloads, even before it opts in.")
    ] = None,
    all_namespaces: Annotated[
        bool, Option("--all-namespaces", "-A", help="Rehearse every namespace that has opted in, or could.")
    ] = False,
    output: Annotated[Literal["table", "json"], Option("--output", "-o", help="The format.")] = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    request_timeout: RequestTimeout = None,
) -> None:
    """Check that the install works and harms no workload. Changes nothing."""
    from webhook.audit.doctor.formats import as_data, as_row, first_row
    from webhook.audit.doctor.run import diagnose
    from webhook.core.checks.examination import Examination
    from webhook.documents.dump import to_json
    from webhook.kube.provenance import Provenance
    from webhook.reports.diagnosis import Grade
    from webhook.server.permissions import PERMISSIONS

    cluster = Connection(kubeconfig, context, as_user, as_groups, request_timeout).open()
    provenance, diagnoses = Provenance.of(cluster), []
    if output == "table":
        emit(first_row(provenance))
    exam = Examination(cluster, None if all_namespaces else namespace, PERMISSIONS, all_namespaces=all_namespaces)
    for diagnosis in diagnose(exam):
        diagnoses.append(diagnosis)
        if output == "table":  # row by row, since a rehearsal takes a while
            emit(as_row(diagnosis))
    if output == "json":
        emit(to_json(as_data(diagnoses, provenance)))
    raise Exit(1 if any(diagnosis.grade == Grade.FAIL for diagnosis in diagnoses) else 0)
