"""Answering an ordinary review without the task and the ASGI exchange that uvicorn gives each request."""

import time
from typing import Any

from webhook.server.app import BEGUN, REQUIRE_PATH, REVIEW_PATHS
from webhook.server.connections import LARGE_REQUEST, BoundedProtocol
from webhook.server.reviewer import Review, Reviewer

_FAILS_CLOSED = {path.encode(): path == REQUIRE_PATH for path in REVIEW_PATHS}
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ShortcutProtocol(BoundedProtocol):
    """Holds a small review back from uvicorn, and hands it over, as far as it has come, at anything unusual.

    So every error, look-up and closing of a connection still takes the one path through uvicorn and the app.
    """

    def __init__(self, reviewer: Reviewer, **options: Any) -> None:
        super().__init__(**options)
        self._reviewer = reviewer
        self._held: bytearray | None = None
        self._complete = self._fail_closed = False

    def on_message_begin(self) -> None:
        if self._held is not None:  # pipelining
            self._hand_over()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        fail_closed = _FAILS_CLOSED.get(self.url.partition(b"?")[0])
        if fail_closed is not None and self._is_ordinary():
            self._held, self._complete, self._fail_closed = bytearray(), False, fail_closed
            self.cycle = None  # type: ignore[assignment]  # or it would keep an earlier request's headers
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._held is None:
            super().on_body(body)
        else:
            self._held += body

    def on_message_complete(self) -> None:
        if self._held is None:
            super().on_message_complete()
        else:
            self._complete = True
            # After the loop's other reads: reviews in a row keep the processor's caches warm.
            self.loop.call_soon(self._answer)

    def shutdown(self) -> None:
        self._hand_over()
        super().shutdown()

    def _is_ordinary(self) -> bool:
        parser = self.parser
        return (
            0 < int(dict(self.headers).get(b"content-length", 0)) <= LARGE_REQUEST
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (parser.should_upgrade() or self.expect_100_continue)
            and (self.cycle is None or self.cycle.response_complete)
        )

    def _answer(self) -> None:
        body = self._held
        if body is None or self.transport.is_closing():
            return
        must_close = time.monotonic() >= self.deadline or self.ledger.held_by(self.transport) > LARGE_REQUEST
        if must_close or self.flow.write_paused:
            self._hand_over()
            return
        review = Review(self._reviewer, body, self._fail_closed)
        try:
            answer = review.attempt()
        except Exception:  # the app meets it again, and says what is wrong
            self._hand_over()
            return
        if answer is None:
            self.scope["state"][BEGUN] = review
            self._hand_over()
            return
        self._held = None
        self.transport.write(_RESPONSE % (len(answer), answer))
        self.ledger.answered(self.transport)

    def _hand_over(self) -> None:
        body, self._held = self._held, None
        if body is not None:
            super().on_headers_complete()
            super().on_body(bytes(body))
            if self._complete:
                super().on_message_complete()
