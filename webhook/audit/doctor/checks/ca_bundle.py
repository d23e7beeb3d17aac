"""Does caBundle vouch for the certificate that is served, and for how long?"""

from base64 import b64decode
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from webhook.audit.doctor import trust
from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.kube.objects import dig
from webhook.names import SECRET, service_host
from webhook.reports.diagnosis import Diagnosis, Grade

EXPIRES_SOON = timedelta(days=14)


def check(exam: Examination) -> Diagnosis:
    if exam.url:
        source, host, fix = exam.url, urlsplit(exam.url).hostname, "put the CA that signed it into caBundle"
        try:
            served = trust.served_at(exam.url)
        except TimeoutError:
            fix = "restart podwright serve if it is stuck; otherwise open the network path to it"
            return Diagnosis(Grade.FAIL, f"{exam.url} did not answer in time", fix)
        except OSError as error:
            return Diagnosis(Grade.FAIL, f"no ready replica at {exam.url}: {error}", "start podwright serve")
    else:
        source, host = f"the Secret {exam.tls_secret}", service_host(exam.own_namespace)
        served = b64decode(
            dig(exam.cluster.find(path("secrets", exam.own_namespace, exam.tls_secret)), "data", "tls.crt") or ""
        )
        fix = "correct tls.caBundle, or cert-manager's CA injector"
        if exam.tls_secret == SECRET:
            fix = "podwright repairs this when it runs, so fix the other failures, and stop any tool that resets it"
    if not (chain := trust.certificates(served)):
        return Diagnosis(Grade.FAIL, f"{source} holds no certificate", fix)
    now, expiry = datetime.now(UTC), chain[0].not_valid_after_utc
    if expiry < now:
        return Diagnosis(Grade.FAIL, f"the certificate in {source} expired on {expiry:%F}", "renew it")
    for webhook in exam.webhooks:
        if not (bundle := trust.certificates(b64decode(webhook["clientConfig"].get("caBundle") or ""))):
            return Diagnosis(Grade.FAIL, f"caBundle of {webhook['name']} is empty or not PEM", fix)
        expiry = min(expiry, max(ca.not_valid_after_utc for ca in bundle))
        if cause := "its CA has expired" if expiry < now else trust.distrust(bundle, chain, host, now):
            return Diagnosis(Grade.FAIL, f"caBundle does not match the certificate in {source}: {cause}", fix)
    if expiry - now < EXPIRES_SOON:
        return Diagnosis(Grade.WARN, f"the certificate or its CA expires on {expiry:%F}", "renew it")
    return Diagnosis(Grade.OK, f"matches the certificate, which is valid until {expiry:%F}")
