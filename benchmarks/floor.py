"""An ASGI app that answers a constant, to show what uvicorn and TLS cost. On /capture it saves each review."""

import asyncio
import sys
from pathlib import Path

from starlette.types import Receive, Scope, Send

from webhook.core.review import NO_CHANGE, read_request, write_response
from webhook.server.server import http_server, listen
from webhook.server.tls.context import CertificateDirectory, ReloadingContext

CONSTANT = write_response("%s", NO_CHANGE)


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    start = body.index(b'"uid":"') + 7  # the API server insists on its own UID, which comes first
    answer = CONSTANT % body[start : start + 36]
    if scope["path"] == "/capture":
        with (folder / f"{read_request(body)['kind']['kind']}.jsonl").open("ab") as file:
            file.write(body.strip().replace(b'"dryRun":true', b'"dryRun":false') + b"\n")  # so that metrics count
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    tls = ReloadingContext(CertificateDirectory(folder))
    tls.refresh()
    server = http_server(app, tls.listening)
    with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
        runner.run(server.serve([listen("127.0.0.1", int(sys.argv[2]))]))
