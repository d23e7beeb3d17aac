"""libnftables, in this process. A table with `flags owner` then ends with the process, even if that is killed."""

import ctypes
from typing import Any

import orjson

from webhook.errors import UserError

_LIBRARY = "libnftables.so.1"
_JSON_OUTPUT, _NUMERIC_PROTOCOLS = 1 << 4, 1 << 7


class NftablesError(UserError):
    pass


class Nftables:
    def __init__(self) -> None:
        try:
            self._library = library = ctypes.CDLL(_LIBRARY)
        except OSError as error:
            raise NftablesError(f"the meter needs {_LIBRARY}, which Debian has in libnftables1: {error}") from error
        library.nft_ctx_new.restype = ctypes.c_void_p
        library.nft_ctx_get_output_buffer.restype = library.nft_ctx_get_error_buffer.restype = ctypes.c_char_p
        self._context = ctypes.c_void_p(library.nft_ctx_new(0))
        library.nft_ctx_buffer_output(self._context)
        library.nft_ctx_buffer_error(self._context)

    def change(self, commands: str) -> None:
        """All of them, or none."""
        self._run(commands, 0)

    def list(self, what: str) -> Any:
        """The one object that `nft -j list WHAT` gives."""
        *_, listed = orjson.loads(self._run(f"list {what}", _JSON_OUTPUT | _NUMERIC_PROTOCOLS))["nftables"]
        return next(iter(listed.values()))

    def _run(self, commands: str, flags: int) -> bytes:
        self._library.nft_ctx_output_set_flags(self._context, flags)
        failed = self._library.nft_run_cmd_from_buffer(self._context, commands.encode())
        output: bytes = self._library.nft_ctx_get_output_buffer(self._context)
        errors: bytes = self._library.nft_ctx_get_error_buffer(self._context)
        if failed:
            cause = errors.decode(errors="replace").strip().partition("\n")[0]
            raise NftablesError(f"nftables refused. The meter needs NET_ADMIN, Linux 5.13, and no other meter: {cause}")
        return output
