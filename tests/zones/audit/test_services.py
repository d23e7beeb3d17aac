from hypothesis import given
from hypothesis import strategies as st

from tests.objects import make_service
from webhook.zones.audit.services import ServiceIndex

LABELS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "x"]))


@given(st.lists(LABELS), LABELS)
def test_the_index_finds_what_trying_each_service_would(selectors, labels):
    services = [make_service(f"app-{index}", selector=selector) for index, selector in enumerate(selectors)]
    wanted = [
        each
        for each, selector in zip(services, selectors, strict=True)
        if selector and selector.items() <= labels.items()
    ]
    assert ServiceIndex(services).selecting(labels) == wanted
