"""Building a JSON Patch that is certain to apply.

The API server rejects the pod when a patch does not apply, whatever the failure policy. So each operation is
carried out on a copy first, and one that makes no sense raises here instead of being sent.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Generic, Literal, TypeVar, cast

from webhook.kube.objects import AnyObject, FieldPath, Object, dig

Patched = TypeVar("Patched", bound=AnyObject)


class Patch(Generic[Patched]):
    def __init__(self, original: Patched) -> None:
        self.result = cast(Patched, dict(original))
        self.operations: list[Object] = []
        self._copies: dict[FieldPath, Any] = {(): self.result}

    def set(self, parent: FieldPath, key: str, value: Any) -> None:
        self._dict(parent)[key] = value
        if self._copies.pop((*parent, key), None) is not None:
            self._copies = {(): self.result}
        self.operations.append({"op": "add", "path": _pointer(parent, key), "value": value})

    def set_deep(self, path: tuple[str, ...], value: Any) -> None:
        """Set a field, and create the objects above it that are missing."""
        parent, key = path[:-1], path[-1]
        if dig(self.result, *parent) is None:
            self.set_deep(parent, {key: value})
        else:
            self.set(parent, key, value)

    def remove(self, parent: FieldPath, key: str) -> None:
        del self._dict(parent)[key]
        self.operations.append({"op": "remove", "path": _pointer(parent, key)})

    def prepend(self, parent: FieldPath, key: str, items: list[Any]) -> None:
        holder = self._dict(parent)
        if not holder.get(key):
            self.set(parent, key, items)
            return
        holder[key] = items + holder[key]
        pointer = _pointer(parent, key)
        self.operations += [{"op": "add", "path": f"{pointer}/{i}", "value": item} for i, item in enumerate(items)]

    def update_metadata(self, field: Literal["labels", "annotations"], changes: Mapping[str, str | None]) -> None:
        """Change single labels or annotations, never the whole map. None removes a key."""
        if not changes:
            return
        if self.result.get("metadata") is None:
            self.set((), "metadata", {})
        current = self.result["metadata"].get(field)
        if current is None:
            if added := {key: value for key, value in changes.items() if value is not None}:
                self.set(("metadata",), field, added)
            return
        parent = "metadata", field
        for key, value in changes.items():
            if value is None:
                if key in current:
                    self.remove(parent, key)
            elif current.get(key) != value:
                self.set(parent, key, value)

    def _dict(self, path: FieldPath) -> Object:
        found = self._copies.get(path) or self._copy(path)
        if not isinstance(found, dict):
            raise TypeError(f"{path} is not an object")
        return found

    def _copy(self, path: FieldPath) -> Any:
        """The result's own copy of the value at the path, so that the original is never changed."""
        found = self._copies.get(path)
        if found is None:
            holder = self._copy(path[:-1])
            found = self._copies[path] = holder[path[-1]] = holder[path[-1]].copy()
        return found


@lru_cache(maxsize=4096)
def _pointer(parent: FieldPath, key: str) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in (*parent, key))
