import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from webhook.core.certificates import issue
from webhook.errors import UserError
from webhook.server.tls.context import CertificateDirectory, ReloadingContext

GOOD, RENEWED, EXPIRED = (issue(["localhost"], datetime.now(UTC) - timedelta(days=age)) for age in (1, 0, 400))


def served_certificate(context):
    """What a client is shown in a whole handshake, made in memory."""
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(to_client, to_server, server_hostname="localhost")
    server = context.listening.wrap_bio(to_server, to_client, server_side=True)
    for side in client, server, client, server:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return ssl.DER_cert_to_PEM_cert(client.getpeercert(binary_form=True)).encode()


@pytest.mark.parametrize(
    ("certificate", "key", "cause"),
    [(EXPIRED.certificate, EXPIRED.key, "expired"), (GOOD.certificate, EXPIRED.key, "matching"), (b"", b"", "PEM")],
    ids=["expired", "mismatched", "empty"],
)
def test_a_bad_pair_is_named_and_never_replaces_a_good_one(tmp_path, certificate, key, cause):
    def load(certificate, key):
        (tmp_path / "tls.crt").write_bytes(certificate)
        (tmp_path / "tls.key").write_bytes(key)
        context.refresh()

    context = ReloadingContext(CertificateDirectory(tmp_path))
    load(GOOD.certificate.replace(b"\n", b"\r\n"), GOOD.key)
    with pytest.raises(UserError, match=cause):
        load(certificate, key)
    assert context.ready
    assert served_certificate(context) == GOOD.certificate
    load(RENEWED.certificate, RENEWED.key)
    assert served_certificate(context) == RENEWED.certificate
