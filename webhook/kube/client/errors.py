"""What can go wrong with a request."""

from webhook.errors import UserError
from webhook.kube.objects import Object

_PASSING = (401, 404, 408, 409, 410, 429)


class ClusterError(UserError):
    pass


class ApiError(ClusterError):
    def __init__(self, status: Object, retry_after: int | None = None) -> None:
        self.status, self.retry_after = status, retry_after
        self.code: int = status.get("code", 0)
        message = status.get("message") or f"the API server answered {self.code}"
        super().__init__(f"the API server refused the credentials: {message}" if self.code == 401 else message)

    @property
    def is_refusal(self) -> bool:
        """Whether RBAC, a policy or a webhook said no, rather than that something failed."""
        return "denied the request" in str(self) or (400 <= self.code < 500 and self.code not in _PASSING)


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


def error_for(status: Object, retry_after: int | None = None) -> ApiError:
    return {403: Forbidden, 404: NotFound, 409: Conflict}.get(status.get("code", 0), ApiError)(status, retry_after)
