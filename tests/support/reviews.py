"""Sending reviews straight to the server."""

import http.client
import json
import ssl


def connect(install):
    context = ssl.create_default_context(cafile=install.directory / "ca.crt")
    return http.client.HTTPSConnection("127.0.0.1", install.port, context=context, timeout=20)


def post(install, body):
    connection = connect(install)
    connection.request("POST", "/mutate?timeout=3s", body)
    response = connection.getresponse()
    return response.status, response.read().decode()


def review(obj, namespace="podwright-canary", resource="pods", **request):
    request = {"uid": "1", "operation": "CREATE", "namespace": namespace, "object": obj, **request}
    request["resource"] = {"resource": resource}
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
