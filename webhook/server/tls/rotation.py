"""Deciding the next update of the self-managed Secret, as a function of its data and a clock.

A renewal goes: stage a new pair and trust both CAs; see that published; wait; switch; wait; drop the old CA.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from webhook.core.certificates import PEM, issue

Data = dict[str, bytes]

VERSION = b"1"
KEYS = ("version", "ca.crt", "tls.crt", "tls.key", "next.crt", "next.key", "since")
SWITCH_AFTER = timedelta(seconds=20)  # for every API server to load the bundle
RETIRE_AFTER = timedelta(minutes=10)  # for every replica to load the new pair


class SecretUpdate(NamedTuple):
    reason: str
    data: Data


def issuer_of(data: Data, pair: str, host: str, now: datetime) -> bytes | None:
    """The CA in the bundle that vouches for the pair, if the pair can be served for the host today."""
    try:
        certificate = x509.load_pem_x509_certificate(data[f"{pair}.crt"])
        hosts = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if (
            load_pem_private_key(data[f"{pair}.key"], None).public_key() != certificate.public_key()
            or host not in hosts.get_values_for_type(x509.DNSName)
            or certificate.not_valid_after_utc <= now
        ):
            return None
        ca = next(ca for ca in x509.load_pem_x509_certificates(data["ca.crt"]) if ca.subject == certificate.issuer)
        certificate.verify_directly_issued_by(ca)
    except (
        KeyError,
        ValueError,
        TypeError,
        StopIteration,
        InvalidSignature,
        UnsupportedAlgorithm,
        x509.ExtensionNotFound,
    ):
        return None
    return ca.public_bytes(PEM)


def next_update(
    data: Data, served: Data, host: str, now: datetime, *, published: bool, forced: bool
) -> SecretUpdate | None:
    """`served` is what this replica last had. `published` says whether the webhook configuration holds `ca.crt`."""
    if not (ca := issuer_of(data, "tls", host, now)):
        if ca := issuer_of(served, "tls", host, now):
            return _stage("the Secret was lost or damaged", served, ca, host, now)
        new = issue([host], now)
        return SecretUpdate("there is no usable certificate", _serving(new.ca, new.certificate, new.key))

    if issuer_of(data, "next", host, now):
        if not published:
            return None
        if (waited := _waited(data, now)) is None:
            return SecretUpdate("both CAs are published", data | _since(now))
        if waited < SWITCH_AFTER:
            return None
        return SecretUpdate(
            "switching to the new pair", _serving(data["ca.crt"], data["next.crt"], data["next.key"]) | _since(now)
        )

    if forced:
        return _stage("a rotation was asked for", data, ca, host, now)
    certificate = x509.load_pem_x509_certificate(data["tls.crt"])
    lifetime = certificate.not_valid_after_utc - certificate.not_valid_before_utc
    if certificate.not_valid_after_utc - now < lifetime / 3:
        return _stage("two thirds of the certificate's life have passed", data, ca, host, now)
    if data["ca.crt"] != ca and ((waited := _waited(data, now)) is None or waited >= RETIRE_AFTER):
        return SecretUpdate("dropping the old CA", _serving(ca, data["tls.crt"], data["tls.key"]))
    return None


def _stage(reason: str, data: Data, ca: bytes, host: str, now: datetime) -> SecretUpdate:
    new = issue([host], now)
    staged = {"next.crt": new.certificate, "next.key": new.key}
    # Right after a switch, a replica may still serve the pair before this one.
    waited = _waited(data, now)
    trusted = data["ca.crt"] if waited is not None and waited < RETIRE_AFTER else ca
    return SecretUpdate(reason, _serving(trusted + new.ca, data["tls.crt"], data["tls.key"]) | staged)


def _serving(bundle: bytes, certificate: bytes, key: bytes) -> Data:
    return {"version": VERSION, "ca.crt": bundle, "tls.crt": certificate, "tls.key": key}


def _since(now: datetime) -> Data:
    return {"since": now.isoformat(timespec="seconds").encode()}


def _waited(data: Data, now: datetime) -> timedelta | None:
    try:
        return now - datetime.fromisoformat(data["since"].decode())
    except (KeyError, ValueError, TypeError):
        return None
