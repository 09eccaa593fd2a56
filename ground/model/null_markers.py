"""The text that stands for a missing value, such as "NA", "null" or "-"."""

_COMMON_WORDS = ("NA", "N/A", "NaN", "null", "none")


def _in_any_case(*words: str) -> frozenset[str]:
    return frozenset(
        case(word) for word in words for case in (str, str.lower, str.upper, str.title)
    )


# Read as null in any column. Only what programs write is here, since in a column of text
# "None" and "-" may be real answers.
TEXT_NULL_MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "\\N"}
)

# Read as null among numbers, dates and booleans, where what people type cannot be a value either.
NULL_MARKERS = (
    TEXT_NULL_MARKERS
    | _in_any_case(*_COMMON_WORDS, "n.a.", "NaT", "nil", "<na>", "(null)")
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", ".."}
)

# What detectors take for a placeholder, in lower case. They report a cell and never erase it, so
# they can afford words that may be real values. "Nat" is a name, and ".." a folder.
PLACEHOLDERS = frozenset(map(str.lower, NULL_MARKERS)) - {"nat", ".."} | {
    *("---", "??", "???", "*", "**", "***", "xxx", "xxxx", "tbd", "empty", "blank", "missing"),
    *("unknown", "undefined", "not available", "not applicable"),
}

# What may stand for one missing field inside a cell that is being split. It has only words,
# since there "-" and "." are more likely separators.
FIELD_PLACEHOLDERS = _in_any_case(*_COMMON_WORDS, "unknown") | {"N/a"}
