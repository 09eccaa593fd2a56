"""What a column's name says of its values."""

import re
from functools import lru_cache

from ground.model.words import split_words

_ID_WORDS = frozenset(("id", "ids", "key", "uuid", "guid", "pk", "fk"))
# Words that mark an identifier or a code without saying of what, in many languages.
KEY_WORDS = _ID_WORDS.union(
    split_words(
        "code no nr num number ref sk cd cod código codice clave chave clé numéro nro nummer numer "
        "číslo kod kode koodi kód šifra mã код ид номер کد رقم 编号 编码 代码 編號 代碼 番号 "
        "コード 번호 코드"
    )
)
# A key word that is run together with its subject, as in `deptno`, `idcliente` and `客户编号`.
_UNSPACED = "|".join(sorted(word for word in KEY_WORDS if word >= "\u1100"))
_WITH_KEY_WORD = re.compile(
    rf"(.{{3,}}?)(?:id|key|code|num|number|no|nr|nummer)|(.+?)(?:{_UNSPACED})|(?:id|cod)(.{{4,}})"
)
_ENDS_IN_ID = re.compile(".+id|.{3,}key")
# Ordinary words that only happen to end in "id" or "key".
_ORDINARY_WORD = re.compile(
    ".*(?:paid|valid|grid|fluid|liquid|hybrid|covid)|acid|afraid|aid|android|arid|asteroid|avoid"
    "|bid|centroid|david|did|humid|kid|laid|lid|lipid|madrid|maid|mid|opioid|pyramid|raid|rapid"
    "|rigid|said|solid|steroid|thyroid|void|donkey|hockey|hotkey|jockey|monkey|turkey|whiskey"
)
_LINK = re.compile("_(?:row|parent|parent_id|parent_node|depth|index_?[0-9]*)")
_CODE = re.compile(
    "(?i)(?:code|zip[0-9]?|postal|fips|sku|isbn|phone)$"
    "|(?:^|[.])(?:account|branch|customer|product|shop|station|store|user)$"
)
_SIGNED = re.compile(
    "(?i)(?:^|[^a-z])(?:lat|lon|long|lng|net|diff)$"
    "|latitude|longitude|growth|change$|delta|balance|profit"
)
_TRANSACTIONAL = re.compile("(?i)amount|amt|total|quantity|qty|revenue|sales|payment|debit|credit")


@lru_cache(maxsize=1 << 14)
def is_identifier(name: str, *, or_code: bool = False) -> bool:
    """Whether a column's name says that it holds ids, however the name joins its words.

    `or_code` also takes codes and numbers, such as `zip_code` and `order_no`. Tables join on
    them, but they are not meant to be unique.

    >>> [is_identifier(name) for name in ("customer_id", "customerid", "paid", "order_no")]
    [True, True, False, False]
    """
    if not (words := split_words(name)):
        return False
    first, last = words[0], words[-1]
    if first == "id" or last in _ID_WORDS or is_link(name):
        return True
    if _ENDS_IN_ID.fullmatch(last) and not _ORDINARY_WORD.fullmatch(last):
        return True
    return or_code and any(w in KEY_WORDS or strip_key_word(w) != w for w in (first, last))


def strip_key_word(word: str) -> str:
    """`word` without a key word that is run together with it: `deptno` gives `dept`."""
    found = _WITH_KEY_WORD.fullmatch(word)
    return "".join(found.groups("")) if found and not _ORDINARY_WORD.fullmatch(word) else word


def is_label(name: str) -> bool:
    """Whether a column's name says that its numbers name things, and are not amounts."""
    return is_identifier(name) or _CODE.search(name) is not None


def is_signed(name: str) -> bool:
    """Whether a column's name says that its numbers may fall on either side of zero."""
    return _SIGNED.search(name) is not None


def is_transactional(name: str) -> bool:
    """Whether a column's name says that it holds transactions, which a refund can negate."""
    return _TRANSACTIONAL.search(name) is not None


def is_link(name: str) -> bool:
    """Whether the column is not data, but was added to tie a nested table to its parent."""
    return name.startswith("_") and _LINK.fullmatch(name) is not None
