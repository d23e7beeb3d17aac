from urllib.parse import unquote, urlsplit

import pytest

from tests.manual.pages import anchors, links, shows
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *(page for top in ("docs", "certs", "examples") for page in (ROOT / top).rglob("*.md"))]


def broken_links(page):
    broken = []
    for link in links(page):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            broken.append(link)
    return broken


def test_every_relative_link_and_anchor_resolves():
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in sorted(PAGES) for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_a_missing_page_picture_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# 1. Use `keep`\n[a](#1-use-keep) [b](a.md#gone) [c](b.md) ![d](d.png) `[e](code.md)`")
    assert broken_links(page) == ["a.md#gone", "b.md", "d.png"]


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("a  b\n...\nd ...", "a b\nc\n\nd e", True),
        ("cart-7c9d5b6f48-k2x7q 9d", "cart-6d7cd8d7b-896dv 2m3s", True),
        ("cart-7c9d5b6f48-k2x7q", "orders-7c9d5b6f48-k2x7q", False),
        ("...\n17% 1.5x", "head\n17% 1.6x", False),
        ("a", "a\nb", False),
        ("a ...", "a b\nc", False),
        ("...\na\n...\nb", "b\na", False),
    ],
)
def test_shown_output_may_differ_only_in_what_varies(shown, printed, same):
    assert shows(shown, printed) == same
