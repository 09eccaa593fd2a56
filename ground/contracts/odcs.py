"""From a file in the Open Data Contract Standard, version 3, to the rules of each table."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from ground.contracts.document import MAX_DEPTH, Value, load_document
from ground.contracts.odcs_rules import (
    option_rules,
    quality_rule,
    service_level_rule,
    type_rule,
    unsupported,
)
from ground.model.contracts import Contract, Rule, TableContract
from ground.model.errors import LimitExceeded

MAX_PROPERTIES = 20_000
CONTRACT_KEYS = ("apiVersion", "schema", "servers", "slaProperties")
TABLE_KEYS = ("name", "physicalName", "properties", "quality", "relationships")
PROPERTY_KEYS = (
    *TABLE_KEYS,
    *("logicalType", "logicalTypeOptions", "physicalType", "required", "unique", "primaryKey"),
    *("primaryKeyPosition", "items", "enum"),
)
VALUE_RULES = ("required", "unique", "enum", "logicalTypeOptions", "quality", "relationships")
_PLACEHOLDER = re.compile(r"\{(?:model|object|table)\}")


def parse_contract(text: str, name: str) -> Contract:
    """Raises Invalid, with `name` and the line, if it is malformed."""
    root = load_document(text, name)
    root.refuse_typos(CONTRACT_KEYS)
    if not (version := root.required("apiVersion")).text().startswith("v3."):
        raise version.error("Ground reads version 3 of the standard, such as apiVersion: v3.1.0.")
    if (kind := root.required("kind")).text() != "DataContract":
        raise kind.error("kind must be DataContract.")
    return Contract(name, _Reader(root).tables())


def _physical_name(element: Value) -> str:
    name = element.required("name").text()
    return element.text_of("physicalName", name)


def _is_stated(element: Value, key: str) -> bool:
    return element.is_set(key) if key in ("required", "unique") else bool(element.get(key))


def _named(elements: list[Value], name: str) -> Value | None:
    keys = ("id", "name", "physicalName")
    return next((one for key in keys for one in elements if one.text_of(key) == name), None)


class _Reader:
    def __init__(self, root: Value) -> None:
        self._root, self._objects, self._properties = root, root.items_of("schema"), count(1)

    def tables(self) -> tuple[TableContract, ...]:
        levels = list(self._service_levels())
        return tuple(
            TableContract(
                one.required("name").text(),
                _physical_name(one),
                tuple(dict.fromkeys(self._places(one))),
                (*self._table_rules(one), *(rule for of, rule in levels if of is one)),
                one.line,
            )
            for one in self._objects
        )

    def _places(self, table: Value) -> Iterator[str]:
        names = _physical_name(table), table.text_of("name")
        for server in self._root.items_of("servers"):
            if path := server.text_of("path") or server.text_of("location"):
                if len(self._objects) == 1 or _PLACEHOLDER.search(path):
                    yield from (_PLACEHOLDER.sub(name.replace("\\", ""), path) for name in names)
                continue
            database, schema = server.text_of("database"), server.text_of("schema")
            if server.text_of("type") in ("duckdb", "sqlite"):
                yield posixpath.join(database, schema, names[0])
            elif qualifier := schema or server.text_of("dataset") or database:
                yield from [f"{database}.{schema}.{names[0]}"] * bool(database and schema)
                yield f"{qualifier}.{names[0]}"
        yield from names

    def _table_rules(self, table: Value) -> Iterator[Rule]:
        table.refuse_typos(TABLE_KEYS)
        properties = table.items_of("properties")
        for one in properties:
            yield from self._property_rules(one, _physical_name(one))
        if key := [one for one in properties if one.is_set("primaryKey")]:
            columns = tuple(map(_physical_name, key))
            name = "primary key" if len(key) == 1 else f"primary key ({', '.join(columns)})"
            yield Rule(kind="duplicates", name=name, columns=columns, line=key[0].line)
        physical = {one.text_of("name"): _physical_name(one) for one in properties}
        for check in table.items_of("quality"):
            rule = quality_rule(check, ())
            yield replace(rule, columns=tuple(physical.get(name, name) for name in rule.columns))
        for link in table.items_of("relationships"):
            own = [self._element(one.text(), table) for one in link.required("from").one_or_more()]
            yield self._reference(link, tuple(column for _, column in own))

    def _property_rules(self, element: Value, column: str) -> Iterator[Rule]:
        if next(self._properties) > MAX_PROPERTIES:
            raise LimitExceeded(f"{element.file}: a contract may have {MAX_PROPERTIES:,} columns.")
        if column.count(".") > MAX_DEPTH:
            raise element.error("This is nested in itself.")
        element.refuse_typos(PROPERTY_KEYS)
        at, line = (column,), element.line
        if nested := element.items_of("properties"):  # a file's reader flattens these
            for one in nested:
                yield from self._property_rules(one, f"{column}.{_physical_name(one)}")
            if stated := [key for key in VALUE_RULES if _is_stated(element, key)]:
                why = "Only the fields of an object are checked."
                yield unsupported(", ".join(stated), element, at, why)
            return
        if element.get("items") or element.text_of("logicalType") in ("array", "object", "map"):
            yield unsupported("nested values", element, at, "Arrays and maps are not checked.")
            return
        yield Rule(kind="column", name="present", columns=at, line=line)
        yield from type_rule(element, column)
        if element.is_set("required") | element.is_set("primaryKey"):
            line = (element.get("required") or element).line
            yield Rule(kind="missing", name="required", columns=at, line=line)
        if element.is_set("unique"):
            line = element.fields["unique"].line
            yield Rule(kind="duplicates", name="unique", columns=at, line=line)
        yield from option_rules(element, column)
        yield from (quality_rule(check, at) for check in element.items_of("quality"))
        yield from (self._reference(link, at) for link in element.items_of("relationships"))

    def _reference(self, link: Value, columns: tuple[str, ...]) -> Rule:
        targets = [one.text() for one in link.required("to").one_or_more()]
        if len(targets) != len(columns) or not columns:
            raise link.error('"from" and "to" must name the same number of columns.')
        name = f"refers to {', '.join(targets)}"
        if any("#" in target for target in targets):
            return unsupported(name, link, columns, "It refers to another contract.")
        tables, keys = zip(*(self._element(target, None) for target in targets), strict=True)
        if len(set(tables)) > 1 or not tables[0]:
            raise link.error('"to" must name columns of one table, such as customers.id.')
        return Rule(
            kind="reference",
            name=name,
            columns=columns,
            argument=tables[0],
            values=keys,
            line=link.line,
        )

    def _element(self, path: str, default: Value | None) -> tuple[str, str]:
        """The table and the column that `orders.id` or `schema/orders/properties/id` means."""
        parts = path.strip("/").split("/")[1::2] if "/" in path else path.split(".")
        if len(parts) < 2:
            parts = [default.text_of("name") if default else "", path]
        table = element = _named(self._objects, parts[0])
        names = []
        for part in parts[1:]:
            element = element and _named(element.items_of("properties"), part)
            names.append(_physical_name(element) if element else part)
        return table.text_of("name") if table else parts[0], ".".join(names)

    def _service_levels(self) -> Iterator[tuple[Value, Rule]]:
        """Each rule with its table. One that names no table is given to the first."""
        for level in self._root.items_of("slaProperties") if self._objects else ():
            paths = level.text_of("element", self._root.text_of("slaDefaultElement"))
            for path in map(str.strip, paths.split(",")):
                name, column = self._element(path, self._objects[0])
                table = _named(self._objects, name)
                rule = service_level_rule(level, column if table else "")
                yield table or self._objects[0], rule
