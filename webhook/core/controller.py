"""What every controller is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from webhook.config import Config
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import Task


class Controller(ABC):
    """Made anew for each term of the leader and each config. Constructing it starts nothing."""

    permissions: ClassVar[tuple[Permission, ...]] = ()

    @abstractmethod
    def __init__(self, view: ClusterView, feed: PodFeed) -> None: ...

    @staticmethod
    def is_enabled(_config: Config) -> bool:
        return True

    @abstractmethod
    def tasks(self) -> list[Task]: ...
