import pytest

from tests.support.catalog import Page, crawl, open_shop, push
from tests.support.docs import examples
from tests.support.registry_api import contract, embedded, record

ORDER = record(id="string")
NAMES = ".results tbody th > a"


def test_the_list_has_contracts_and_then_the_subjects_that_none_owns(shop):
    rows = Page(shop, "/ui").rows()
    assert [[row[0].split()[0], *row[1:]] for row in rows] == [
        ["orders.created", "orders-team", "1.1.0", "Avro", "3 consumers", "active"],
        ["pages.viewed", "web-team", "1.0.0", "JSON Schema", "1 consumer", "active"],
        ["payments.captured", "payments-team", "1.0.0", "Protobuf", "1 consumer", "active"],
        ["address", "", "1", "Avro", "", "plain subject"],
        ["shipments-value", "", "2", "Avro", "", "plain subject"],
    ]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("q=PAGES.", ["pages.viewed"]),
        ("q=payments-team", ["payments.captured"]),
        ("q=checkout+customer", ["orders.created"]),
        ("q=ship", ["shipments-value"]),
        ("q=pa", ["pages.viewed", "payments.captured", "orders.created"]),
        ("kind=subjects", ["address", "shipments-value"]),
        ("kind=contracts&q=ship", []),
        ("q=%25", []),
        ("q=%00%ff", []),
    ],
)
def test_search(shop, query, names):
    page = Page(shop, f"/ui/?{query}")
    assert page.texts(NAMES) == names
    assert ("Nothing matches" in page.text()) == (not names)


def test_a_contract_is_found_by_its_topic_in_any_environment(api):
    push(api, contract(ORDER, topic="sales", subject="sales-value", environments={"qa": {"topic": "trial"}}))
    assert Page(api, "/ui/?q=sales").texts(NAMES) == Page(api, "/ui/?q=trial").texts(NAMES) == ["orders"]


def test_pages_hold_every_match_once_and_keep_the_search(api):
    names = [f"c{number:02}" for number in range(60)]
    push(api, *(contract(ORDER, contract_id=name) for name in names), contract(ORDER, owner="other"))
    first = Page(api, "/ui/?q=shop")
    second = first.follow("[rel=next]")
    assert (first.texts(NAMES), second.texts(NAMES)) == (names[:50], names[50:])
    assert second.links("[rel=next]") == []
    assert Page(api, "/ui/?q=shop&page=99999999999").texts(NAMES) == names[50:]


def test_the_list_follows_each_write(api):
    assert "Nothing is registered yet" in Page(api, "/ui").text()
    api.register("lone", ORDER)
    assert Page(api, "/ui").texts(NAMES) == ["lone"]
    api("DELETE /subjects/lone")
    assert Page(api, "/ui").texts(NAMES) == []
    Page(api, "/ui/subjects/lone", 404)


def test_the_list_shows_the_newest_registered_version_with_its_status_today(api):
    push(api, contract(ORDER, status="deprecated", sunset="2020-01-01"))
    push(api, contract(ORDER, "1.1.0", status="draft"))
    assert Page(api, "/ui").rows() == [["orders", "shop", "1.0.0", "Avro", "0 consumers", "retired"]]


def test_every_link_leads_to_a_page_with_one_heading_and_named_controls(postgres_url):
    with embedded(postgres_url) as api:
        open_shop(api)
        pages = crawl(api)
    assert len(pages) > 40
    for page in pages:
        assert len(page.texts("h1")) == 1
        labelled = {label["for"] for label in page.html.select("label")}
        for control in page.html.select("input:not([type=hidden]), select, textarea"):
            assert control.get("aria-label") or control["id"] in labelled


def test_links_stay_below_a_prefix_that_a_proxy_adds(shop):
    for path in ("/ui", "/ui/", "/ui/graph", "/ui/contracts/orders.created/compare"):
        page = Page(shop, path)
        page.path = f"/prefix{path}"
        assert {link[:11] for link in page.links("a:not(.skip), link")} == {"/prefix/ui/"}


def test_the_addresses_in_the_manual_work(shop):
    [block] = examples("docs/catalog.md", "text")
    titles = {Page(shop, line.split()[0]).text("title") for line in block.splitlines()}
    assert len(titles) == len(block.splitlines())
