"""Whether the API server can trust the certificate that podwright serves."""

import ipaddress
import ssl
from datetime import datetime
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.x509.verification import ExtensionPolicy as Extensions
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError


def certificates(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def served_at(url: str) -> bytes:
    address = urlsplit(url)
    return ssl.get_server_certificate((address.hostname or "", address.port or 443), timeout=5).encode()


def distrust(bundle: list[x509.Certificate], chain: list[x509.Certificate], host: str, now: datetime) -> str:
    """Why the bundle does not vouch for the chain. Empty if it does."""
    if chain[0] in bundle:
        return ""
    try:
        name: x509.DNSName | x509.IPAddress = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        name = x509.DNSName(host)
    # Go's verifier, which the API server uses, asks for less than the web's rules do.
    any_criticality = x509.verification.Criticality.AGNOSTIC
    builder = PolicyBuilder().store(Store(bundle)).time(now)
    builder = builder.extension_policies(
        ca_policy=Extensions.permit_all().require_present(x509.BasicConstraints, any_criticality, None),
        ee_policy=Extensions.permit_all().require_present(x509.SubjectAlternativeName, any_criticality, None),
    )
    try:
        builder.build_server_verifier(name).verify(chain[0], chain[1:])
    except VerificationError as error:
        return f"it is not valid for {host}" if "subjectAltName" in str(error) else "another CA signed it"
    return ""
