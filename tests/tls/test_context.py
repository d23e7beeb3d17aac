from datetime import UTC, datetime, timedelta

import pytest

from webhook.errors import UserError
from webhook.tls.context import CertificateDirectory, ReloadingContext
from webhook.tls.issue import issue

GOOD, EXPIRED = (issue(["localhost"], datetime.now(UTC) - timedelta(days=age)) for age in (0, 400))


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
