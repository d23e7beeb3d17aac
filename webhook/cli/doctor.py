from typing import Annotated, Literal

from typer import Exit, Option

from webhook.cli.console import emit
from webhook.cli.options import Context, Kubeconfig


def doctor(
    namespace: Annotated[
        str | None, Option("--namespace", "-n", help="Rehearse this namespace's workloads, even before it opts in.")
    ] = None,
    output: Annotated[Literal["table", "json"], Option("--output", "-o", help="The format.")] = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Check that the install works and harms no workload. Changes nothing."""
    from webhook.cluster.client import Cluster
    from webhook.cluster.provenance import Provenance
    from webhook.doctor.diagnosis import Grade
    from webhook.doctor.formats import as_data, as_row, first_row
    from webhook.doctor.run import diagnose
    from webhook.documents.dump import to_json
    from webhook.permissions import PERMISSIONS

    cluster = Cluster(kubeconfig, context)
    provenance, diagnoses = Provenance.of(cluster), []
    if output == "table":
        emit(first_row(provenance))
    for check, diagnosis in diagnose(cluster, namespace, PERMISSIONS):
        diagnoses.append((check, diagnosis))
        if output == "table":  # row by row, since a rehearsal takes a while
            emit(as_row(check, diagnosis))
    if output == "json":
        emit(to_json(as_data(diagnoses, provenance)))
    raise Exit(1 if any(diagnosis.grade == Grade.FAIL for _, diagnosis in diagnoses) else 0)
