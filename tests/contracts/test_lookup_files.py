import pytest

from tests.support.contract_files import ORDERS, load, refusal


def contract(file="r.csv", column="country code"):
    return f"{ORDERS}quality: [{{field: id, lookup: {{file: {file}, column: {column}}}}}]"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("country code,name\nNO,Norway\nSE,Sweden\n", id="clean"),
        pytest.param("country code\nSE\nNO\nSE", id="one column, with a repeat"),
        pytest.param("name;country code\nNorway, Kingdom of;NO\nSweden;SE\n", id="semicolons"),
        pytest.param("name\tcountry code\nNorway\tNO\n\tSE\n", id="tabs"),
        pytest.param("sep=|\nname|country code\nNorway|NO\nSweden|SE\n", id="Excel's separator line"),
        pytest.param("Country code\nAs of May\n\ncountry code,name\nNO,a\nSE,b\n", id="titles"),
        pytest.param("Country code,\n,\ncountry code,name\nNO,a\nSE,b\n", id="padded titles"),
        pytest.param(' COUNTRY_CODE , Name \n "NO" , a\nSE\u00a0,b\n', id="case and spaces"),
        pytest.param("country code,name,,\n\nNO,a,,\n,,,\nSE,b\n,c\n\n", id="blank rows and cells"),
        pytest.param('name,country code\n"a,\nb",NO\n"""c""",SE\n', id="quotes"),
        pytest.param("country code,name\nNO,a\ncountry code,name\nSE,b\n", id="joined exports"),
        pytest.param("country code,name\r\nNO,a\r\nSE,b\r\n".encode("utf-16"), id="UTF-16"),
        pytest.param("country code,name\nNO,a\nSE,b\n".encode("utf-8-sig"), id="byte order mark"),
    ],
)
def test_a_table_gives_the_same_values_however_it_was_saved(tmp_path, content):
    assert load(tmp_path, contract(), {"r.csv": content}).rules[0].values == ("NO", "SE")


@pytest.mark.parametrize(
    ("file", "column", "content"),
    [
        ("r.txt", "", "NO\n\n SE\n"),
        ("r.json", "", '["NO", "SE"]'),
        ("r.json", "code", '[{"code": "NO"}, {"code": "SE"}]'),
        ("r.yaml", "", "- NO\n- SE\n"),
    ],
)
def test_lists_serve_as_lookup_files(tmp_path, file, column, content):
    assert load(tmp_path, contract(file, column), {file: content}).rules[0].values == ("NO", "SE")


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (
            "country cod,name\nNO,a\n",
            "r.csv:1: there is no column 'country code'; did you mean 'country cod'?",
        ),
        ("country code,Country Code\nNO,SE\n", "r.csv:1: two columns are called 'country code'"),
        ("name,country code\nKorea, South,KR\n", "r.csv:2: expected 2 cells, as the header has, got 3"),
        ("country code,name\nNO,a\n2 rows\n", "r.csv:3: expected 2 cells, as the header has, got 1"),
        ('country code,name\nNO,"a\nSE,b\n', "r.csv:2: expected a closing quote"),
        ("country code,name\n", "r.csv: the file holds no values"),
        ("country code,name\nAX,Åland\n".encode("cp1252"), "r.csv:2: the text is not valid UTF-8"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, content, error):
    assert refusal(tmp_path, contract(), {"r.csv": content}).startswith(error)


def test_a_value_spelt_like_the_only_header_is_kept(tmp_path):
    assert load(tmp_path, contract(column="no"), {"r.csv": "no\nNO\nSE\n"}).rules[0].values == ("NO", "SE")


def test_a_table_needs_its_column_named(tmp_path):
    assert "c.yaml:7: lookup: say which 'column'" in refusal(tmp_path, contract(column=""), {"r.csv": "a\nb"})
