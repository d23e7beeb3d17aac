"""The HTTP routes: reviews on the TLS port, health and metrics on the plain one."""

from collections.abc import Callable

from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import Receive, Scope, Send

from webhook.core.review import NotAReview, TooLarge
from webhook.metrics import REVIEWS, scrape
from webhook.server.reviewer import Reviewer

REQUIRE_PATH = "/require"  # for the namespaces that fail closed
REVIEW_PATHS = ("/mutate", REQUIRE_PATH)
LARGEST_BODY = 8 * 1024 * 1024


class ReviewRoute:
    """Plain ASGI: FastAPI's request parsing would cost more than the review itself."""

    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            sent = await _read_body(scope, receive)
            body = await self._reviewer.answer(sent, fail_closed=scope["path"] == REQUIRE_PATH)
        except (NotAReview, TooLarge) as error:
            REVIEWS.labels("other", "refused").inc()
            await PlainTextResponse(f"{error}\n", 413 if isinstance(error, TooLarge) else 400)(scope, receive, send)
            return
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


async def _read_body(scope: Scope, receive: Receive) -> bytearray:
    declared = 0
    for name, value in scope["headers"]:
        if name == b"content-length":
            declared = int(value)
    body = bytearray()
    while declared <= LARGEST_BODY and len(body) <= LARGEST_BODY:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise NotAReview("the body ended early")
        body += message["body"]
        if not message["more_body"] and len(body) <= LARGEST_BODY:
            return body
    raise TooLarge("the body is larger than 8 MiB")


def review_app(reviewer: Reviewer) -> APIRouter:
    """The route handles its own errors, so the router is served bare. FastAPI's middleware would slow each review."""
    router, route = APIRouter(), ReviewRoute(reviewer)
    for path in REVIEW_PATHS:
        router.add_route(path, route, methods=["POST"])  # type: ignore[arg-type]
    return router


def _status_page(problems: list[str]) -> Response:
    return PlainTextResponse("\n".join(problems or ["ok"]) + "\n", 503 if problems else 200)


def status_app(unhealthy: Callable[[], list[str]], not_ready: Callable[[], list[str]]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        return _status_page(unhealthy())

    @app.get("/readyz")
    async def readyz() -> Response:
        return _status_page(not_ready())

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(scrape(), media_type=CONTENT_TYPE_LATEST)

    return app
