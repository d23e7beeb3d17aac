import json

import pytest

from tests.objects import PLAIN, make_pod, make_workload
from tests.support import podwright
from tests.support.removal import CLEAN, DOCKERFILE, NATIVE, SCRIPTED, remove
from tests.support.repository import run, write
from webhook.demo.process import wait_for
from webhook.documents.dump import to_yaml

REPOSITORY = {"app/Dockerfile": DOCKERFILE, "k8s/app.yaml": to_yaml([make_pod(container=NATIVE)])}
OTHER_IMAGE = to_yaml([make_pod("other", command=[*PLAIN, "-tls"], container={"image": "registry.example/other:2"})])
ONLY_APP = "--dockerfile", "app/Dockerfile", "--image", "registry.example/team/app"


def test_both_commands_finish_a_repository_and_the_gate_follows(tmp_path):
    write(tmp_path, REPOSITORY | {"k8s/app.yaml": to_yaml([make_pod()]), "README.md": "We use grpc_health_probe."})
    code, statuses, [use] = remove(tmp_path, ".", "--write")
    assert (code, statuses, use["image"], use["file"]) == (1, {"app/Dockerfile": "in-use"}, "app:1", "k8s/app.yaml")
    assert podwright("migrate", "--write", ".", cwd=tmp_path).returncode == 0
    gate = podwright("remove-binary", "--check", ".", cwd=tmp_path)
    assert gate.returncode == 1 and (tmp_path / "app/Dockerfile").read_text() == DOCKERFILE
    run("git", "apply", "--check", home=tmp_path, cwd=tmp_path, input=gate.stdout)
    assert remove(tmp_path, ".", "--write") == (0, {"app/Dockerfile": "removed"}, [])
    gate = podwright("remove-binary", "--check", ".", cwd=tmp_path)
    assert (gate.returncode, (tmp_path / "app/Dockerfile").read_text()) == (0, CLEAN) and "older image" in gate.stderr


@pytest.mark.parametrize(
    ("files", "in_general", "for_one_image"),
    [
        ({"k8s/other.yaml": OTHER_IMAGE}, "in-use", "removable"),
        ({"k8s/other.yaml": OTHER_IMAGE.replace("registry.example/other:2", "${IMAGE}")}, "in-use", "in-use"),
        ({"k8s/other.yaml": OTHER_IMAGE, "other/Dockerfile": "FROM team/app:1"}, "in-use", "in-use"),
        ({".ci/wait.sh": "grpc_health_probe -addr=:1"}, "in-use", "in-use"),
        ({"app/Dockerfile": DOCKERFILE + "HEALTHCHECK CMD grpc_health_probe -addr=:1\n"}, "in-use", "in-use"),
        ({"other/Dockerfile": DOCKERFILE + "HEALTHCHECK CMD grpc_health_probe -addr=:1\n"}, "removable", "removable"),
        ({"other/Dockerfile": "FROM app\nHEALTHCHECK CMD grpc_health_probe -addr=:1\n"}, "in-use", "in-use"),
        ({"other/Dockerfile": "FROM debian\nCOPY --from=app /bin/grpc_health_probe /bin/\n"}, "in-use", "in-use"),
        ({"k8s/b.yaml": SCRIPTED}, "in-use", "in-use"),
        ({"k8s/b.yaml": SCRIPTED, "app/live.sh": "true"}, "in-use", "in-use"),
        ({"k8s/broken.yaml": "kind: [grpc_health_probe"}, ("in-use", "unknown"), ("in-use", "unknown")),
        ({"tsconfig.json": "// a comment\n{"}, "removable", "removable"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_what_holds_a_dockerfile_back(tmp_path, files, in_general, for_one_image):
    write(tmp_path, REPOSITORY | files)
    assert remove(tmp_path, ".")[1]["app/Dockerfile"] in in_general
    assert remove(tmp_path, ".", *ONLY_APP)[1]["app/Dockerfile"] in for_one_image


def test_it_does_not_guess(tmp_path):
    write(tmp_path, REPOSITORY)
    result = podwright("remove-binary", "--write", "app", cwd=tmp_path)
    assert result.returncode == 1 and "cannot tell" in result.stderr
    result = podwright("remove-binary", "--write", ".", "--dockerfile=app/Dockerfile", "--image=ap", cwd=tmp_path)
    assert result.returncode == 2 and "spell it as they do" in result.stderr
    assert (tmp_path / "app/Dockerfile").read_text() == DOCKERFILE


def test_the_cluster_knows_of_probes_that_are_native_only_through_admission(tmp_path, space):
    member = space.as_member()

    def ask():
        return remove(tmp_path, "app", *member, kubeconfig=space.plane.kubeconfig)

    write(tmp_path, REPOSITORY)
    space.create(make_workload(pod=make_pod(spec={"nodeName": "worker-a"}), replicas=2))  # no kubelet ends these
    space.create(make_pod("bare"))
    space.wait_for_pods(3)
    code, statuses, uses = ask()
    assert (code, statuses) == (1, {"app/Dockerfile": "in-use"})
    expected = "app:1", "app readinessProbe runs the tool", f"{space.name}/Deployment/app"
    assert expected in [(use["image"], use["what"], use["object"]) for use in uses]
    assert sum("only because podwright rewrote it" in use["what"] for use in uses) == 2

    space.kubectl("delete", "pod", "bare", "--force")
    native = make_workload(pod=make_pod(container=NATIVE), replicas=2, strategy={"type": "Recreate"})
    space.kubectl("replace", "-f", "-", stdin=json.dumps(native))
    wait_for("the old pods to be deleted", lambda: not space.pods())
    space.cluster.send("DELETE", space.url("pods"), {"gracePeriodSeconds": 0})
    assert ask() == (0, {"app/Dockerfile": "removable"}, [])
    assert (
        podwright("remove-binary", "app", "-n", "absent", cwd=tmp_path, kubeconfig=space.plane.kubeconfig).returncode
        == 2
    )
