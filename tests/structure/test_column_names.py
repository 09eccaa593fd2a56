import pytest

from ground.model.column_names import is_identifier
from ground.quality import audit
from tests.structure.cells import table

IDS = ["customer_id", "customerid", "customerID", "CustomerId", "CUSTOMERID", "id_cliente", "uid"]
WORDS = ["valid", "paid", "grid", "PAID", "is_valid", "amountPaid", "unpaid", "bids", "turkey", ""]


@pytest.mark.parametrize("or_code", [False, True])
def test_an_identifier_is_known_however_its_words_are_joined(or_code):
    assert [name for name in IDS + WORDS if is_identifier(name, or_code=or_code)] == IDS


@pytest.mark.parametrize("name", ["zip_code", "order_no", "deptno", "客户编号"])
def test_a_code_counts_only_where_codes_are_asked_for(name):
    assert is_identifier(name, or_code=True)
    assert not is_identifier(name)


@pytest.mark.parametrize("name", IDS)
def test_every_way_to_name_an_identifier_gets_the_same_discrepancies(name):
    ids = [*range(1, 199), 7, 10**9]

    found = audit(table(kind=["a", "b"] * 100, **{name: ids}))

    assert {(one.kind, one.value) for one in found} == {("duplicate_key", "7")}
