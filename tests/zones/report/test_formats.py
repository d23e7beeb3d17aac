"""The table, the page and the JSON."""

import json
import re
from html.parser import HTMLParser

from tests.zones.report.situations import CLOSE, EVEN, GUARDED, app, read, shown
from webhook import names


def test_addresses_and_advice_are_only_for_a_service_that_was_asked_for():
    apps = app((1, 4, 4)), app((1, 4, 4), "other")
    listing = shown(read(*apps, namespace="shop"))
    assert "10.0.0.0" not in listing and "2 more in a" not in listing
    assert "\napp, other: A zone has too few servers" in listing
    for text in shown(read(*apps), "wide"), shown(read(*apps, service="app")):
        assert "10.0.0.0" in text and "2 more in a" in text


def test_each_row_says_what_is_known_of_its_clients():
    reading = read(app((3, 3, 3)), app((3, 3, 3), "other", named=False), namespace="shop")
    table = " ".join(shown(reading).split())
    assert "app 3/3/3 named none 67% 1.0x 0% 1.0x other 3/3/3 unknown none 67% 1.0x 50% 1.5x" in table
    assert "worst case" in table and "other: To gain more, turn the meter on" in table
    assert "worst case" not in shown(read(app((3, 3, 3))))
    assert [each["clients"] for each in json.loads(shown(reading, "json"))["services"]] == ["named", "unknown"]


def test_the_page_claims_no_shares_for_unknown_clients():
    unknown, named = (shown(read(app((3, 3, 3), named=each)), "html") for each in (False, True))
    for words in "share unknown", "worst case", "<b>≤":
        assert words in unknown and words not in named
    for words in "% of clients", "% of all connections":
        assert words in named and words not in unknown


def test_the_page_compares_a_guarded_service_with_no_routing():
    reading = read(app((2, 2, 2), hinted=True, record=EVEN), labels=GUARDED)
    page = shown(reading, "html")
    assert re.findall('class="when">(.*?)<', page) == ["With no routing", "Today: guarded"]


def test_the_worst_service_comes_first():
    reading = read(app((1, 1, 1), "even"), app((0, 0, 0), "idle"), app((1, 1, 1), "close", hinted=True))
    assert [traffic.title for traffic in reading.services] == ["shop/idle", "shop/even", "shop/close"]


def tags_of(page):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def test_the_page_draws_each_flow_and_loads_nothing():
    reading = read(app((1, 4, 4), hinted=True, **CLOSE), app((0, 0, 0), "idle"))
    tags = tags_of(shown(reading, "html"))
    assert [each["class"] for tag, each in tags if tag == "path"] == ["stays"] * 6 + ["crosses"]
    assert sum(tag == "g" and each.get("class") == "over" for tag, each in tags) == 1
    assert not any("src" in each or not each.get("href", "#").startswith("#") for _, each in tags)


def test_users_text_stays_text():
    text = '"><script>\x1b[2J'
    odd = app((1, 1, 1), zones=[text, "", "c"], annotations={names.CLIENTS: text})
    reading = read(odd, app((0, 0, 0), "far", type="ExternalName", externalName=text))
    page = shown(reading, "html")
    assert "&lt;script&gt;" in page and "script" not in dict(tags_of(page))
    assert "\x1b" not in shown(reading, "wide")
