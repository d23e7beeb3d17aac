"""Making a CA and a serving certificate. The CA signs once and its key is dropped, so it cannot leak."""

import ipaddress
import ssl
import tempfile
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from webhook.names import INSTALL_NAME

PEM = serialization.Encoding.PEM
_CLOCK_SKEW = timedelta(minutes=10)
_KEY_USES = (
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
    "key_cert_sign",
    "crl_sign",
    "encipher_only",
    "decipher_only",
)


class Issued(NamedTuple):
    ca: bytes
    certificate: bytes
    key: bytes


def issue(hosts: list[str], now: datetime, days: int = 365) -> Issued:
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    ca_name = _name(f"podwright CA {x509.random_serial_number() % 16**8:08x}")

    def sign(subject: x509.Name, holder: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(ca_name)
            .public_key(holder.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(holder.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
        )
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(PEM)

    ca = sign(ca_name, ca_key, x509.BasicConstraints(ca=True, path_length=0), _key_usage("key_cert_sign"))
    certificate = sign(
        _name(INSTALL_NAME),
        key,
        x509.BasicConstraints(ca=False, path_length=None),
        _key_usage("digital_signature"),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectAlternativeName([_alternative_name(host) for host in hosts]),
    )
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Issued(ca, certificate, private)


def load_pair(context: ssl.SSLContext, chain: bytes, key: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:  # ssl loads keys from files only
        file.write(chain + b"\n" + key)
        file.flush()
        context.load_cert_chain(file.name, password="")


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _key_usage(allowed: str) -> x509.KeyUsage:
    return x509.KeyUsage(**{use: use == allowed for use in _KEY_USES})


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
