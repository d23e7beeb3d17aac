"""A TLS context whose certificate can be replaced while it serves."""

import logging
import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from cryptography import x509

from webhook.core.certificates import load_pair
from webhook.errors import UserError
from webhook.metrics import CERTIFICATE_EXPIRY

log = logging.getLogger(__name__)


class CertificateSource(Protocol):
    def read(self) -> tuple[bytes, bytes]:
        """The certificate chain and the key that should be served now."""


class CertificateDirectory:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self) -> tuple[bytes, bytes]:
        return _read(self._directory / "tls.crt"), _read(self._directory / "tls.key")


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}. `podwright certs` writes a CA and a serving pair") from error


class ReloadingContext:
    def __init__(self, source: CertificateSource, client_ca: Path | None = None) -> None:
        self._source, self._client_ca = source, client_ca
        self._loaded: tuple[bytes, ...] = ()
        self._current: ssl.SSLContext | None = None
        self.problem = "no certificate yet"
        self.listening = self._new_context()
        self.listening.sni_callback = self._switch

    @property
    def ready(self) -> bool:
        return self._current is not None

    def refresh(self) -> None:
        """Raises on a bad pair, and goes on serving the last good one."""
        try:
            self._load(*self._source.read(), _read(self._client_ca) if self._client_ca else b"")
        except UserError as error:
            self.problem = str(error)
            raise

    def _load(self, chain: bytes, key: bytes, client_ca: bytes) -> None:
        if (chain, key, client_ca) == self._loaded:
            return
        # A failed load would break a live context for good, so each pair gets a new one.
        context = self._new_context()
        try:
            expiry = x509.load_pem_x509_certificates(chain)[0].not_valid_after_utc
            load_pair(context, chain, key)
        except (ValueError, OSError) as error:
            raise UserError(f"tls.crt and tls.key are not a matching, unencrypted PEM pair: {error}") from error
        if self._current and expiry < datetime.now(UTC):
            raise UserError(f"the new tls.crt expired on {expiry:%F}")
        if self._client_ca:
            try:
                context.load_verify_locations(cadata=client_ca.decode("utf-8-sig"))
            except (ValueError, OSError) as error:
                raise UserError(f"{self._client_ca} holds no PEM certificate: {error}") from error
        self._current, self._loaded = context, (chain, key, client_ca)
        CERTIFICATE_EXPIRY.set(expiry.timestamp())
        log.info("serving a new certificate", extra={"expires": expiry.isoformat()})

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.verify_mode = ssl.CERT_REQUIRED if self._client_ca else ssl.CERT_NONE
        return context

    def _switch(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        if self._current:
            connection.context = self._current
