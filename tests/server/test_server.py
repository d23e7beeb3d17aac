"""How connections end: when the server is told to stop, and when the caller resets one."""

import asyncio
import gc
import json
import struct
from socket import SO_LINGER, SOL_SOCKET

import pytest
import uvloop

from webhook.config import Config
from webhook.core.view import ClusterView
from webhook.server.connections import LimitedConnection
from webhook.server.reviewer import Reviewer
from webhook.server.server import http_server, listen, review_app

REQUEST = {"uid": "1", "operation": "CREATE", "resource": {"resource": "secrets"}}  # it reads nothing of the cluster
BODY = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": REQUEST}).encode()
SENT = b"POST /mutate HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(BODY), BODY)


async def answer_one_review(drain_seconds=0):
    server = http_server(review_app(Reviewer(ClusterView(None, Config(), "podwright"))), None, drain_seconds)
    socket = listen("127.0.0.1", 0)
    serving = asyncio.create_task(server.serve([socket]))
    reader, writer = await asyncio.open_connection(*socket.getsockname())
    writer.write(SENT)
    assert b"connection: close" not in await reader.readuntil(b"}}")
    return server, serving, reader, writer


async def stop_in_mid_review(drain_seconds):
    server, serving, reader, writer = await answer_one_review(drain_seconds)
    writer.write(SENT[:-5].replace(b"\r\n", b"\r\nExpect: 100-continue\r\n", 1))
    await reader.readuntil(b"100 Continue\r\n\r\n")
    server.should_exit = True
    while not server.server_state.lame_duck and server.servers[0].is_serving():
        await asyncio.sleep(0.01)
    writer.write(SENT[-5:])
    response = await reader.read()
    writer.close()
    await serving
    return response


@pytest.mark.parametrize("drain_seconds", [0, 1])
def test_a_review_that_has_partly_arrived_is_answered_and_its_connection_closed(drain_seconds):
    response = asyncio.run(asyncio.wait_for(stop_in_mid_review(drain_seconds), 20))
    assert b"connection: close" in response and response.endswith(b'{"uid":"1","allowed":true}}')


def connections_in_memory():
    gc.collect()
    return sum(type(each) is LimitedConnection for each in gc.get_objects())


async def connections_kept_after_a_reset():
    before = connections_in_memory()
    server, serving, _, writer = await answer_one_review()
    writer.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()
    while server.server_state.connections:
        await asyncio.sleep(0.01)
    server.should_exit = True
    await serving
    return connections_in_memory() - before


def test_a_connection_that_its_caller_resets_is_let_go():
    assert uvloop.run(asyncio.wait_for(connections_kept_after_a_reset(), 20)) == 0
