"""Common personal data and secrets are masked, and columns that only sound like them are not."""

import ast
import json
import subprocess
import sys

import pytest

from ground.catalog.privacy.pii_detection import is_sensitive
from ground.model.credentials import code_without_secrets, without_pasted_secrets
from tests.governance.test_masking import columns, stored, write

ROWS = range(40)
IBANS = ["GB82WEST12345698765432", "DE89 3704 0044 0532 0130 00"]  # the standard's own examples
PEOPLE = ["Mary Smith", "John Jones", "Linda Garcia", "Paul Miller", "Susan Wilson"]


def each(template):
    return [template.format(n=n) for n in ROWS]


SENSITIVE = {
    **{name: each("Zqfake Person{n}") for name in ("full_name", "customer_name", "patient_name")},
    **{name: each("Zqfake{n}") for name in ("fname", "customer.name.first", "pass")},
    **{name: each("{n} Zqfake Road") for name in ("address", "street_address", "address_line_1")},
    "customer_address": each("{n} Zqfake Road"),
    **{name: each("770090{n:04}") for name in ("mobile", "tel")},
    "token": each("zqfake{n:020}"),
    "pin": each("99{n:02}"),
    "account": IBANS * 20,
    "c1": each("zqfake{n}@пример.рф"),
    "name": PEOPLE * 8,
    "c2": [f"{given} Zqfake{last}" for given in ("Anna", "David") for last in "abcdefghij"] * 2,
    "c3": each("1{n} Zqfake Street"),
    "judge": [person.split()[1] for person in PEOPLE] * 8,
    "cc": each("67595218649{n:08}"),
    "twitter": each("zqfake{n}"),
}
ORDINARY = {
    "opt_in_email": [n % 2 for n in ROWS],
    "contact_by_phone": ["yes", "no"] * 20,
    "days_since_password": ROWS,
    "revenue_phone": each("1{n}00"),
    "margin_phone": each("{n}.25"),
    "app_version": each("10.2.3.{n}"),
    "image": each("logo{n}@2x.png"),
    "next_token": ["the", "cat", "sat", "down"] * 10,
    "share_on_mobile": each("0.{n}1"),
    "exam_pass": ["pass", "fail"] * 20,
    "product_name": each("Widget {n}"),
    "ledger_account": each("4{n:03}"),
    "birth_day": [n % 28 + 1 for n in ROWS],
    "school": [f"{person.split()[0]} Ward College" for person in PEOPLE] * 8,
    "owner": ["Data Platform", "Sales Operations"] * 20,
}


def test_columns_are_judged_by_name_type_and_values(catalog, location, lake):
    notes = [*each("visit {n}")[:-2], "zz call (202) 555-0143", "visit +44 20 7946 0958"]
    write(lake / "t.csv", **SENSITIVE, **ORDINARY, notes=notes)

    catalog.crawl(lake)

    assert {name for name, c in columns(catalog, "t.csv").items() if c.label} == set(SENSITIVE)
    planted = [b"zqfake", b"7700900", b"west1234", b"555-0143", b"7946 0958", b"mary smith"]
    assert [text for text in planted if text in stored(catalog, location).lower()] == []


@pytest.mark.parametrize(
    "text", ["on 020 7946 0958", "ring 7700900123", "202.555.0143", "+12025550143", *IBANS]
)
def test_a_personal_number_is_found_in_text(text):
    assert is_sensitive(text)


@pytest.mark.parametrize(
    "text",
    [
        *("2026-01-02 10:30:00+05:30", "01-02-2026", "0-306-40615-2", "+40.7127753", "1 234 567"),
        *("0.123456789", "1234567890", "10.20.30.40", "GB00WEST12345698765432", "100-200-3000"),
        *("actions/checkout@v4", "img/logo@2x.png", "task-force-on-climate-disclosures"),
    ],
)
def test_other_numbers_and_paths_are_not_sensitive(text):
    assert not is_sensitive(text)


SCRIPT = f"""
parser.add_argument("--password", help="To sign in (twice).", default="zqfake1")
oracle = cx_Oracle.connect("scott/zqfake2@orcl")
spark.conf.set("fs.azure.account.key.shop.dfs.core.windows.net", "zqfake3")
blob = BlobClient(url, "{"zqfake40" * 10}zqfake==")
client = Client("sk-{"zqfake5" * 5}")
post("https://hooks.slack.com/services/T00000000/B00000000/zqfake6zqfake6zqfake6000")
mysql = MySQLdb.connect("db", "ann", "zqfake7", "shop")
other = cx_Oracle.connect("ann", "zqfake8", dsn)
settings = [{{"key": "password", "value": "zqfake9"}}]
gitlab = Gitlab("glpat-{"zqfake0A" * 3}")
frame = pd.read_csv("orders.csv")
"""


def test_secrets_in_scripts_and_json_are_never_stored(catalog, location, lake):
    token = {"token": "zqfake1zqfake1", "refresh_token": "1//zqfake2", "client_secret": "zqfake3"}
    few = [{"key": "host", "value": "db"}, {"key": "password", "value": "zqfake4"}]
    many = [{"name": f"{c}{n}", "value": f"v{n}"} for n in range(99) for c in "az"]
    many.append({"name": "secret", "value": "zqfake5"})
    for name, content in (("token", token), ("few", few), ("many", many)):
        (lake / f"{name}.json").write_text(json.dumps(content))
    (lake / "load.py").write_text(SCRIPT)

    assert not catalog.crawl(lake).failed

    assert b"zqfake" not in stored(catalog, location)
    assert '"orders.csv"' in catalog.script("load.py").text


def test_a_masked_script_parses_and_masks_to_itself():
    masked = code_without_secrets(SCRIPT, "python")

    assert "zqfake" not in masked
    assert ast.parse(masked)
    assert code_without_secrets(masked, "python") == masked


def test_a_password_that_a_person_pastes_is_never_stored(catalog, location, lake):
    write(lake / "t.csv", n=ROWS)
    catalog.crawl(lake)

    catalog.annotate("t.csv", "The password is zqfake1", {"dsn": "postgresql://a:zqfake2@db/shop"})
    catalog.edit([{"name": "t.csv", "column": "n", "description": "password: zqfake3"}])
    catalog.define("Login", "Use pwd=zqfake4")
    catalog.register_dataset("u", [{"name": "a"}], description="api_key = 'zqfake5'")

    assert b"zqfake" not in stored(catalog, location)
    assert catalog.dataset("t.csv").description == "The password is ***"


@pytest.mark.parametrize(
    "text", ["The password is hashed.", "Password: a salted hash", "Ask ann@example.com"]
)
def test_a_description_of_a_secret_is_kept(text):
    assert without_pasted_secrets(text) == text


def test_a_crawl_of_ordinary_data_loads_no_checking_library(lake, tmp_path):
    write(lake / "t.csv", id=ROWS, day=each("2026-01-02 10:{n:02}:00"), total=each("12345{n}.50"))
    program = (
        "import sys, ground; ground.connect(sys.argv[1]).crawl(sys.argv[2]);"
        "print(sorted({'phonenumbers', 'stdnum', 'detect_secrets'} & set(sys.modules)))"
    )

    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "catalog", lake])

    assert output.strip() == b"[]"
