"""Does caBundle vouch for the certificate that is served, and for how long?"""

import ipaddress
import ssl
from base64 import b64decode
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.x509.verification import ExtensionPolicy as Extensions
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.kube.objects import dig
from webhook.names import SECRET, service_host
from webhook.reports.diagnosis import Diagnosis, fail, ok, warn

EXPIRES_SOON = timedelta(days=14)


def check(exam: Examination) -> Diagnosis:
    if exam.url:
        address = urlsplit(exam.url)
        source, host, fix = exam.url, address.hostname, "put the CA that signed it into caBundle"
        try:
            served = ssl.get_server_certificate((host, address.port or 443), timeout=5).encode()
        except TimeoutError:
            fix = "restart podwright serve if it is stuck; otherwise open the network path to it"
            return fail(f"{exam.url} did not answer in time", fix)
        except OSError as error:
            return fail(f"no ready replica at {exam.url}: {error}", "start podwright serve")
    else:
        source, host = f"the Secret {exam.tls_secret}", service_host(exam.own_namespace)
        served = b64decode(
            dig(exam.cluster.find(path("secrets", exam.own_namespace, exam.tls_secret)), "data", "tls.crt") or ""
        )
        fix = "correct tls.caBundle, or cert-manager's CA injector"
        if exam.tls_secret == SECRET:
            fix = "podwright repairs this when it runs, so fix the other failures, and stop any tool that resets it"
    if not (chain := _certificates(served)):
        return fail(f"{source} holds no certificate", fix)
    now, expiry = datetime.now(UTC), chain[0].not_valid_after_utc
    if expiry < now:
        return fail(f"the certificate in {source} expired on {expiry:%F}", "renew it")
    for webhook in exam.webhooks:
        if not (bundle := _certificates(b64decode(webhook["clientConfig"].get("caBundle") or ""))):
            return fail(f"caBundle of {webhook['name']} is empty or not PEM", fix)
        expiry = min(expiry, max(ca.not_valid_after_utc for ca in bundle))
        if cause := "its CA has expired" if expiry < now else _distrust(bundle, chain, host, now):
            return fail(f"caBundle does not match the certificate in {source}: {cause}", fix)
    if expiry - now < EXPIRES_SOON:
        return warn(f"the certificate or its CA expires on {expiry:%F}", "renew it")
    return ok(f"matches the certificate, which is valid until {expiry:%F}")


def _certificates(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def _distrust(bundle: list[x509.Certificate], chain: list[x509.Certificate], host: str, now: datetime) -> str:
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
