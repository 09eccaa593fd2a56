"""Which of the files that fit a path such as f"{name}.csv" a script can be said to mean."""

from collections.abc import Collection, Iterable, Mapping

from ground.model.names import PART, Named, stem
from ground.model.script_lineage import STAR, ScriptLineage


def is_nameless(pattern: str) -> bool:
    """Whether a pattern spells nothing of a file's name but its extension.

    >>> is_nameless("raw/*_*.csv"), is_nameless("sales_*.csv")
    (True, False)
    """
    return not _file_stem(pattern).strip(f"{STAR}_-. ")


def name_keys(name: str, pattern: str) -> list[str]:
    """What a namesake of a file would share: its name, or the part that its pattern leaves open.

    >>> name_keys("out/may_clean.parquet", "out/*_clean.parquet")
    ['may_clean', 'may']
    """
    whole, spelled = _file_stem(name), _file_stem(pattern).split(STAR)
    return [whole, whole.removeprefix(spelled[0]).removesuffix(spelled[-1]) or whole]


def columns_named(pattern: str, flow: ScriptLineage) -> set[str]:
    """Those that a script reads from the files of a pattern, or writes to them."""
    read = {m.source_column for m in flow.mappings if m.source_table == pattern}
    written = {m.target_column for m in flow.mappings if m.target_table == pattern}
    return (read | written) - {STAR}


def one_family(
    pattern: str, files: Mapping[Named, Iterable[str]], needed: Collection[str] = ()
) -> list[Named]:
    """Those of the files, given with their columns, that have the `needed`, if they are alike.

    Where none is needed, only a folder of like files will do: any file could lie beside a script.
    """
    if not (needed or pattern.rpartition("/")[0].strip(f"{STAR}/.")):
        return []
    headers = {file: frozenset(map(str.casefold, columns)) for file, columns in files.items()}
    fitting = [file for file, own in headers.items() if own.issuperset(map(str.casefold, needed))]
    return fitting if len({headers[file] for file in fitting}) == 1 else []


def _file_stem(name: str) -> str:
    return stem(name.partition(PART)[0]).rpartition("/")[2]
