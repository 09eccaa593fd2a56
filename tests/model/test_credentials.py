"""Masking takes secrets out of code, and nothing else."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.credentials import code_without_secrets, holds_secret, without_secrets
from ground.model.errors import Invalid
from ground.model.names import canonical_uri
from tests.governance.planted import PYTHON, Planter

PIECES = ["pwd", "=", ": ", "'", '"', " ", "\n", "\\", "#", "a@b.co", "x", "4111111111111111"]
texts = st.lists(st.sampled_from(PIECES)).map("".join)


@pytest.mark.parametrize(
    "code",
    [
        "df[['password', 'id']].select('password', 'id')",
        "df['password'].str.len() + df['a']",
        "connect(\n  host=host,\n  password=password\n)",
        'token=os.environ["T"]; password = input("Password: ") + "x"',
        'print("Your token ", token, "is new")',
        'token_counts = "counts.csv"',
        'read_sql("SELECT 1 FROM a JOIN b ON a.password = b.password")',
    ],
)
def test_python_that_only_names_a_secret_is_unchanged(code):
    assert code_without_secrets(code, "python") == code


@pytest.mark.parametrize(
    "code",
    [
        "SELECT password FROM emp@hq.example.com WHERE id = 1234567890123456",
        "SELECT a.token FROM #a AS a JOIN b ON a.token=b.token WHERE at > 20240101120008",
        "INSERT INTO t (name, password) SELECT name, hash FROM u WHERE kind = 'x'",
    ],
)
def test_sql_that_only_names_a_secret_is_unchanged(code):
    assert code_without_secrets(code) == code


@pytest.mark.parametrize("value", ["Top Secret: the film", "token ring", "Bearer bond", "bypass=1"])
def test_words_that_only_resemble_a_secret_are_none(value):
    assert not holds_secret(value)


def test_a_script_full_of_secrets_still_parses():
    ast.parse(code_without_secrets(Planter()(PYTHON), "python"))


@given(texts)
def test_a_masked_string_is_still_a_string(text):
    ast.parse(code_without_secrets(f"x = {text!r}", "python"))


@given(texts)
def test_masking_keeps_every_line(text):
    masked = without_secrets(text), code_without_secrets(text), code_without_secrets(text, "python")

    assert {each.count("\n") for each in masked} == {text.count("\n")}


@pytest.mark.parametrize("password", ["a/b", "a#b", "a@b", "a?b"])
def test_no_part_of_a_password_stays_in_a_uri(password):
    url = f"ftp://ann:{password}@files:21/a.csv"

    assert canonical_uri(url) == without_secrets(url) == "ftp://files:21/a.csv"


@pytest.mark.parametrize(
    "url",
    [
        "ftp://ann:hunter2@files/a@b.csv",
        "sftp://ann:hunter2@nas/bob@example.com/a.csv",
        "https://ann:hunter2@files.example.com/team@2024/a.csv",
        "postgresql://ann:hunter2@db:5432/shop@old/public",
        "postgresql://ann:hunter2@db/shop?sslrootcert=/home/ann@corp/ca.pem",
    ],
)
def test_a_url_with_two_possible_hosts_is_refused_and_not_quoted(url):
    with pytest.raises(Invalid, match="%40") as refusal:
        canonical_uri(url)

    assert "hunter2" not in str(refusal.value)


def test_an_at_sign_that_leaves_no_doubt_is_taken():
    assert canonical_uri("ftp://ann:hunter2@files/a%40b.csv") == "ftp://files/a%40b.csv"
    assert canonical_uri("ftp://ann@files:21/team@2024/a.csv") == "ftp://files:21/team@2024/a.csv"
    assert canonical_uri("postgresql://ann:p@ss/word@db/shop") == "postgresql://db/shop"
