"""The value of an expression, as far as the code determines it."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ground.lineage.collector import HOLE
from ground.lineage.python import (
    argparse_defaults,
    columns,
    containers,
    dataframes,
    dispatch,
    operators,
    strings,
    subscripts,
)
from ground.lineage.python.call import Beside, PythonCall, step_of
from ground.lineage.python.narrowing import facts
from ground.lineage.python.subscripts import Locator
from ground.lineage.python.values import (
    MAX_ITEMS,
    UNKNOWN,
    Choice,
    ColumnValue,
    Frame,
    FunctionValue,
    Object,
    Partial,
    Some,
    Unknown,
    Value,
    Variables,
    carrying,
    combinations,
    data_in,
    either,
    is_known,
    items,
    opaque,
    options,
    stand_ins,
    text,
)
from ground.lineage.relation import Sources
from ground.lineage.sql.session import SqlSession

# What these names are when their import is out of sight, as in a cell that does not parse.
USUAL_NAMES = {"pd": "pandas", "pl": "polars", "np": "numpy", "Path": "pathlib.Path"}
USUAL_NAMES |= {name: name for name in ("os", "glob", "json", "spark")}
# An unknown value with a method, which is not the built-in function of the same name.
NAMELESS = Unknown(HOLE)


class Expressions(ABC):
    """The half of the walk that evaluates. The other half, `Walk`, runs statements."""

    def __init__(self, session: SqlSession, dialect: str | None, beside: Beside) -> None:
        self.ledger, self.session, self.dialect = session.ledger, session, dialect
        self.beside = beside
        self.variables: Variables = ChainMap({"__name__": "__main__", "__file__": strings.SCRIPT})
        self.lines: dict[str, int] = {}
        self.touched: list[Sources] = []
        self.effort = 0
        self.given = {"__name__"}  # the names that get their values from a loop or a caller
        self.star_import = ""  # the module of the latest `from module import *`
        # For the workflow: the dataframes and the operations on them in the statement at hand.
        self.uses: list[str] = []
        self.operations: list[str] = []

    @abstractmethod
    def invoke(self, callee: FunctionValue | Object, call: PythonCall) -> Value:
        """Call a function or a class of the script's own."""

    @abstractmethod
    def rounds(self, target: ast.expr, collection: Value, effort: int = 0) -> Iterator[None]:
        """Bind `target` for each round of a loop, which may take `effort` if that is more."""

    @abstractmethod
    def assign(self, target: ast.expr, value: Value, statement: ast.stmt | ast.expr) -> None: ...

    def value(self, node: ast.expr | None) -> Value:
        self.effort += 1
        match node:
            case None:
                return None
            case ast.Constant():
                return self._spelled(node.value, node)
            case ast.Name():
                return self._variable(node.id)
            case ast.JoinedStr() | ast.FormattedValue():
                return self._formatted(node)
            case ast.List() | ast.Tuple() | ast.Set():
                return self._spread(node.elts)
            case ast.Dict():
                return self._dictionary(node)
            case ast.Attribute():
                return either(self._attribute(v, node) for v in options(self.value(node.value)))
            case ast.Subscript():
                pairs = combinations([self.value(node.value), self.value(node.slice)])
                return either(self._item(subject, key, node) for subject, key in pairs)
            case ast.Slice():
                return slice(*map(self.value, (node.lower, node.upper, node.step)))
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return FunctionValue(node, self.variables)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.NamedExpr():
                self.assign(node.target, value := self.value(node.value), node)
                return value
            case ast.Await() | ast.Starred():
                return self.value(node.value)
        return self._operation(node)

    def _formatted(self, node: ast.JoinedStr | ast.FormattedValue) -> Value:
        if isinstance(node, ast.FormattedValue):
            style, values = text(self.value(node.format_spec) or ""), self.value(node.value)
            return either(carrying(strings.formatted(v, style), [v]) for v in options(values))
        return either(
            self._spelled(carrying(strings.bounded("".join(map(text, parts))), parts), node)
            for parts in combinations(map(self.value, node.values))
        )

    def _operation(self, node: ast.expr) -> Value:
        if isinstance(node, ast.IfExp):
            test = self.value(node.test)
            branches = {True: [node.body], False: [node.orelse], None: [node.body, node.orelse]}
            results = [self.value(branch) for branch in branches[self.truth(test, node.test)]]
            is_column = isinstance(test, ColumnValue)
            return columns.computed([*results, test], node) if is_column else either(results)
        operands = [self.value(n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        return either(self.operate(node, list(chosen)) for chosen in combinations(operands))

    def operate(self, node: ast.expr, operands: list[Value]) -> Value:
        if any(isinstance(operand, ColumnValue) for operand in operands):
            spelled = operators.plain(
                node, [o.text if isinstance(o, ColumnValue) else o for o in operands]
            )
            return replace(columns.computed(operands, node), text=text(spelled))
        frame = next((operand for operand in operands if isinstance(operand, Frame)), None)
        if frame and isinstance(node, ast.BinOp):
            return replace(frame, rows=dataframes.change_all(frame.rows, step_of(node)))
        value = operators.plain(node, operands)
        return opaque(operands) if value is NotImplemented else carrying(value, operands)

    def truth(self, value: Value, test: ast.expr) -> bool | None:
        """Whether a test passes, where that is certain.

        A setting can be switched, so a test of settings alone is never certain.
        """
        if not is_known(value):
            return None
        tested = [node.id for node in ast.walk(test) if isinstance(node, ast.Name)]
        return bool(value) if not tested or any(map(self._is_settled, tested)) else None

    def _is_settled(self, name: str) -> bool:
        value = self.variables.get(name, UNKNOWN)
        return value is None or value == "" or (name in self.given and is_known(value))

    def _spelled(self, value: Value, node: ast.expr) -> Value:
        if isinstance(value, str):
            self.lines[value] = node.lineno
        return value if isinstance(value, str) or is_known(value) else UNKNOWN

    def _variable(self, name: str) -> Value:
        try:
            value = self.variables[name]
        except KeyError:
            imported = self.star_import and not hasattr(builtins, name)
            usual = USUAL_NAMES.get(name)
            return Unknown(usual or (f"{self.star_import}.{name}" if imported else name))
        if isinstance(value, Frame | ColumnValue) or (
            isinstance(value, Unknown) and value.rows.tables
        ):
            self.uses.append(name)
        return value

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values = []
        for node in nodes:
            value = self.value(node)
            values += stand_ins(value) if isinstance(node, ast.Starred) else [value]
        return values[:MAX_ITEMS]

    def _dictionary(self, node: ast.Dict) -> dict[Value, Value]:
        entries: dict[Value, Value] = {}
        for key, value in zip(node.keys, map(self.value, node.values), strict=True):
            if key:
                entries[containers.key_of(self.value(key))] = value
            elif isinstance(value, dict):
                entries |= value
        return entries

    def _attribute(self, subject: Value, node: ast.Attribute) -> Value:
        if not isinstance(subject, Object):
            return dispatch.attribute(PythonCall(self, node, subject, node.attr, (), {}))
        member = _bound(subject.get(node.attr), subject)
        is_property = isinstance(member, FunctionValue) and "property" in " ".join(
            member.decorators
        )
        return self.apply(member, (), node) if is_property else member

    def _item(self, subject: Value, key: Value, node: ast.Subscript) -> Value:
        if isinstance(subject, Frame | Locator):
            self.operations.append("select")
            return subscripts.get(PythonCall(self, node, subject, "", [key], {}))
        if isinstance(subject, ColumnValue):
            return columns.computed([subject, key], node)
        return containers.item(subject, key)

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> Value:
        def results(loops: list[ast.comprehension], collection: Value) -> Iterator[Value]:
            loop, *inner = loops
            for _ in self.rounds(loop.target, collection):
                if any(self.truth(self.value(test), test) is False for test in loop.ifs):
                    continue
                for test in loop.ifs:
                    self.variables.update(facts(test, True, self.value))
                if inner:
                    yield from results(inner, self.value(inner[0].iter))
                elif isinstance(node, ast.DictComp):
                    yield [self.value(node.key), self.value(node.value)]
                else:
                    yield self.value(node.elt)

        collection = self.value(node.generators[0].iter)
        outer, self.variables = self.variables, self.variables.new_child()
        made = list(islice(results(node.generators, collection), MAX_ITEMS))
        self.variables = outer
        if isinstance(node, ast.DictComp):
            return {containers.key_of(pair[0]): pair[-1] for pair in made}
        return Some(either(made)) if isinstance(items(collection), Some) else made

    def _call(self, node: ast.Call) -> Value:
        callee = node.func
        subject = self.value(callee.value if isinstance(callee, ast.Attribute) else callee)
        arguments = self._spread(node.args)
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            given = {keyword.arg: value} if keyword.arg else value
            if isinstance(given, dict):
                keywords |= {name: v for name, v in given.items() if isinstance(name, str)}
        name = callee.attr if isinstance(callee, ast.Attribute) else ""
        calls = (PythonCall(self, node, one, name, arguments, keywords) for one in options(subject))
        return either(map(self._dispatch, calls))

    def apply(self, function: Value, arguments: Sequence[Value], node: ast.expr) -> Value:
        return self._dispatch(PythonCall(self, node, function, "", arguments, {}))

    def _dispatch(self, call: PythonCall) -> Value:
        """Make a call. With no name, the receiver itself is what is called."""
        callee = call.receiver
        if isinstance(callee, Partial) and not call.name:
            arguments = [*callee.arguments, *call.arguments]
            keywords = callee.keywords | call.keywords
            return self._dispatch(
                PythonCall(self, call.node, callee.function, "", arguments, keywords)
            )
        if call.name and isinstance(callee, Object):
            if callee.is_parser:
                return argparse_defaults.parser_method(call)
            callee, call = _bound(callee.get(call.name), callee), replace(call, receiver=NAMELESS)
        elif call.name:
            if isinstance(callee, Unknown) and not callee.name:
                call = replace(call, receiver=replace(callee, name=HOLE))
            callee = None
        elif isinstance(callee, Unknown):
            module, _, name = callee.name.rpartition(".")
            call = replace(call, receiver=replace(callee, name=module), name=name)
        if isinstance(callee, FunctionValue | Object):
            return self.invoke(callee, call)
        result = either(map(dispatch.result, _alternatives(call)))
        result = carrying(result, [call.receiver, *call.values])
        if data_in([result, call.receiver]):
            self.operations.append(call.name)
        return result


def _alternatives(call: PythonCall) -> Iterator[PythonCall]:
    """The call once for each value that its arguments can have."""
    if not any(isinstance(value, Choice) for value in call.values):
        yield call
        return
    count = len(call.arguments)
    for values in combinations(call.values):
        keywords = dict(zip(call.keywords, values[count:], strict=True))
        yield replace(call, arguments=values[:count], keywords=keywords)


def _bound(member: Value, owner: Object) -> Value:
    if not isinstance(member, FunctionValue) or isinstance(member.node, ast.Lambda):
        return member
    is_method = not owner.is_class and "staticmethod" not in member.decorators
    takes_owner = is_method or "classmethod" in member.decorators
    return replace(member, bound=(owner,)) if takes_owner else member
