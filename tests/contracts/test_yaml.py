import codecs
from decimal import Decimal

import pytest

from tests.support.contract_files import HEAD, ORDERS, failures, load, refusal


def read_back(tmp_path, value):
    return load(tmp_path, f"{ORDERS}metadata:\n  value: {value}\n").metadata["value"]


def test_country_codes_and_switch_words_stay_text(tmp_path):
    contract = load(tmp_path, HEAD + "schema: {type: object, properties: {on: {enum: [NO, SE, yes, Off]}}}")
    assert failures(contract, {"on": "NO"}) == []
    assert failures(contract, {"on": False}) == ["$.on"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("true", True),
        ("'true'", "true"),
        ("01234", "01234"),
        ("12:30", "12:30"),
        ("0x1F", "0x1F"),
        ("1_000", "1_000"),
        (".inf", ".inf"),
        ("1e3", 1000.0),
        ("-12", -12),
        ("18446744073709551617", 2**64 + 1),
        ("0.12345678901234567890", Decimal("0.12345678901234567890")),
        ("2024-01-01", "2024-01-01"),
        ("2024-13-01", "2024-13-01"),
        ("[~, null, NULL]", [None, None, "NULL"]),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
    ],
)
def test_scalars_are_typed_as_json_types_them(tmp_path, written, meant):
    assert repr(read_back(tmp_path, written)) == repr(meant)


def test_a_version_keeps_its_digits(tmp_path):
    assert load(tmp_path, ORDERS.replace("1.0.0", "1.10")).version == "1.10.0"


def test_values_of_a_text_type_stay_as_written(tmp_path):
    contract = load(tmp_path, HEAD + "schema: {properties: {v: {type: string, enum: [1.10, true]}}}")
    assert failures(contract, {"v": "1.10"}) == failures(contract, {"v": "true"}) == []


@pytest.mark.parametrize(
    "schema",
    [
        "{type: object, properties: {default: {type: [null, string]}}}",
        "{type: record, name: R, fields: [{name: default, type: [null, string], default: null}]}",
    ],
)
def test_null_among_types_is_the_null_type(tmp_path, schema):
    contract = load(tmp_path, f"{HEAD}schema: {schema}")
    assert failures(contract, {"default": None}) == failures(contract, {"default": "a"}) == []
    assert failures(contract, {"default": 1}) == ["$.default"]


def test_a_repeated_key_names_both_lines(tmp_path):
    error = refusal(tmp_path, ORDERS + "quality: [{check: qty > 0}]\nquality: []\n")
    assert error == "c.yaml:8: 'quality' is given twice; it is also on line 7"


@pytest.mark.parametrize(
    "rule",
    [
        "! has(message.id)",
        "!has(message.id)",
        "!(qty > 0)",
        "qty > 0 #c",
        "id != 'a # b'",
        "qty > 0 ? true : false",
        "\"id.matches('^\\d+$')\"",
        "\"id.matches('\\bx')\"",
        "[A-Z]",
        "'a' in id",
    ],
)
def test_a_rule_that_yaml_would_change_is_refused_with_a_hint(tmp_path, rule):
    error = refusal(tmp_path, f"{ORDERS}quality:\n  - check: {rule}\n")
    assert error.startswith("c.yaml:8: ")
    assert "single quotes" in error


def test_an_ordinary_comment_may_follow_a_rule(tmp_path):
    contract = load(tmp_path, ORDERS + "quality:\n  - check: id != 'é'  # it's reserved\n")
    assert contract.rules[0].check == "id != 'é'"


def test_aliases_and_merges_are_expanded(tmp_path):
    assert read_back(tmp_path, "[&a {x: 1, y: 2}, {<<: *a, y: 3}]") == [{"x": 1, "y": 2}, {"x": 1, "y": 3}]


def test_aliases_cannot_multiply_a_file_past_the_limit(tmp_path):
    levels = "".join(f"  k{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    assert "aliases expanded" in refusal(tmp_path, f"{ORDERS}metadata:\n  k0: &a0 lol\n{levels}")


def test_an_alias_cannot_contain_itself(tmp_path):
    assert refusal(tmp_path, ORDERS + "examples: &a [*a]").startswith("c.yaml:7: the alias *a")


@pytest.mark.parametrize(
    "value",
    ["[" * 500 + "]" * 500, "[&a0 x, " + ", ".join(f"&a{n + 1} [*a{n}]" for n in range(500)) + "]"],
    ids=["brackets", "aliases"],
)
def test_deep_nesting_is_refused(tmp_path, value):
    assert "nested more than 100 levels" in refusal(tmp_path, f"{ORDERS}examples: {value}")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    assert "limit of 4,000,000 bytes" in refusal(tmp_path, ORDERS + "#" * 4_000_000)


def test_a_tab_may_follow_a_key_but_not_indent(tmp_path):
    assert load(tmp_path, ORDERS.replace("owner: ", "owner:\t")).owner == "shop"
    error = refusal(tmp_path, ORDERS + "sla:\n\tfreshness: 1h\n")
    assert error == "c.yaml:8: not valid YAML: indent with spaces, not tabs"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"```yaml\n{ORDERS}```\n", "c.yaml:1: not valid YAML: remove the Markdown fence"),
        (ORDERS.replace("id: ", "id:\xa0", 1), "c.yaml:1: not valid YAML: there is a no-break space here"),
        (ORDERS + "sla:\n\xa0\xa0freshness: 1h", "c.yaml:8: unknown key"),
    ],
)
def test_what_came_along_from_a_web_page_is_named(tmp_path, text, error):
    assert refusal(tmp_path, text).startswith(error)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "just words", "- a\n- b\n"])
def test_a_file_must_hold_a_mapping(tmp_path, text):
    error = refusal(tmp_path, text)
    assert error.startswith("c.yaml:1: ")
    assert "expected a mapping" in error


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (b"", "utf-16"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "utf-16-le")],
)
def test_every_way_of_saving_gives_the_same_contract(tmp_path, mark, encoding, line_end):
    files = {
        "c.yaml": HEAD + "description: |\n  Größe\n  zwei\nschema: s.json\n",
        "s.json": '{\n"title": "é"}\n',
    }
    saved = {name: mark + text.replace("\n", line_end).encode(encoding) for name, text in files.items()}
    assert load(tmp_path / "saved", "", saved) == load(tmp_path / "clean", "", files)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("description: café".encode("cp1252"), "save the file as UTF-8"),
        (b"description: a\0", "control character"),
    ],
)
def test_bytes_that_are_not_text_are_refused_at_their_line(tmp_path, line, cause):
    error = refusal(tmp_path, ORDERS.encode() + line)
    assert error.startswith("c.yaml:7: ")
    assert cause in error
