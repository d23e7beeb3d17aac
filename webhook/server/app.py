"""The HTTP routes: reviews on the TLS port, health and metrics on the plain one."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import Receive, Scope, Send

from webhook.core.review import NotAReview, TooLarge
from webhook.metrics import REVIEWS, scrape
from webhook.server.reviewer import Review, Reviewer

REQUIRE_PATH = "/require"  # for the namespaces that fail closed
REVIEW_PATHS = ("/mutate", REQUIRE_PATH)
LARGEST_BODY = 8 * 1024 * 1024
BEGUN = "review"  # in a request's state: one that the shortcut began, and that waits for a look-up


class ReviewRoute:
    """Plain ASGI: FastAPI's request parsing would cost more than the review itself."""

    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            begun, sent = scope["state"].pop(BEGUN, None), await _read_body(scope, receive)
            review = begun or Review(self._reviewer, sent, fail_closed=scope["path"] == REQUIRE_PATH)
            body = await review.finish()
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


class WebhookApp(FastAPI):
    def __init__(self, reviewer: Reviewer) -> None:
        super().__init__(openapi_url=None)
        self._review = ReviewRoute(reviewer)
        for path in REVIEW_PATHS:
            self.router.add_route(path, self._review, methods=["POST"])  # type: ignore[arg-type]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The route handles its own errors, and the middleware around it would cost a third of a review.
        if scope.get("path") in REVIEW_PATHS and scope.get("method") == "POST":
            await self._review(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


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
