"""The value of an expression, as far as the code determines it."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ground.lineage.collector import WILDCARD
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
from ground.lineage.python.call import LoadScripts, PythonCall, step_of
from ground.lineage.python.narrowing import narrow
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
    Unknown,
    UnsizedList,
    Value,
    Variables,
    combinations,
    data_in,
    either,
    is_known,
    items,
    loop_items,
    opaque,
    options,
    taint,
    text,
)
from ground.lineage.relation import Sources
from ground.lineage.sql.session import SqlSession

# The meaning of these names when their import is missing, as in a cell that does not parse.
CONVENTIONAL_NAMES = {"pd": "pandas", "pl": "polars", "np": "numpy", "Path": "pathlib.Path"}
CONVENTIONAL_NAMES |= {name: name for name in ("os", "glob", "json", "spark")}
# The receiver of an unknown method, so that it is not taken for the built-in of that name.
NAMELESS = Unknown(WILDCARD)


class ExpressionEvaluator(ABC):
    """Evaluates expressions. Its subclass, `Interpreter`, adds statements."""

    def __init__(self, session: SqlSession, dialect: str | None, load_scripts: LoadScripts) -> None:
        self.collector, self.session, self.dialect = session.collector, session, dialect
        self.load_scripts = load_scripts
        self.variables: Variables = ChainMap({"__name__": "__main__", "__file__": strings.SCRIPT})
        self.lines: dict[str, int] = {}
        self.columns_read: list[Sources] = []
        self.cost = 0
        self.given = {"__name__"}  # the names that get their values from a loop or a caller
        self.star_import = ""  # the module of the latest `from module import *`
        # For the workflow: the dataframes that the current statement uses, and its operations.
        self.uses: list[str] = []
        self.operations: list[str] = []

    @abstractmethod
    def invoke(self, callee: FunctionValue | Object, call: PythonCall) -> Value:
        """Call a function or a class of the script's own."""

    @abstractmethod
    def iterate(self, target: ast.expr, collection: Value, budget: int = 0) -> Iterator[None]:
        """Bind `target` for each iteration. `budget` may raise the loop's default budget."""

    @abstractmethod
    def assign(self, target: ast.expr, value: Value, statement: ast.stmt | ast.expr) -> None: ...

    def value(self, node: ast.expr | None) -> Value:
        self.cost += 1
        match node:
            case None:
                return None
            case ast.Constant():
                return self._literal(node.value, node)
            case ast.Name():
                return self._variable(node.id)
            case ast.JoinedStr() | ast.FormattedValue():
                return self._formatted(node)
            case ast.List() | ast.Tuple() | ast.Set():
                return self._unpack(node.elts)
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
            return either(taint(strings.formatted(v, style), [v]) for v in options(values))
        return either(
            self._literal(taint(strings.bounded("".join(map(text, parts))), parts), node)
            for parts in combinations(map(self.value, node.values))
        )

    def _operation(self, node: ast.expr) -> Value:
        if isinstance(node, ast.IfExp):
            test = self.value(node.test)
            branches = {True: [node.body], False: [node.orelse], None: [node.body, node.orelse]}
            results = [self.value(branch) for branch in branches[self.truth(test, node.test)]]
            is_column = isinstance(test, ColumnValue)
            return columns.compute([*results, test], node) if is_column else either(results)
        operands = [self.value(n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        return either(self.operate(node, list(chosen)) for chosen in combinations(operands))

    def operate(self, node: ast.expr, operands: list[Value]) -> Value:
        if any(isinstance(operand, ColumnValue) for operand in operands):
            plain = [each.text if isinstance(each, ColumnValue) else each for each in operands]
            result = operators.evaluate(node, plain)
            return replace(columns.compute(operands, node), text=text(result))
        frames = [operand for operand in operands if isinstance(operand, Frame)]
        if frames and isinstance(node, ast.BinOp):
            rows = dataframes.aligned([frame.rows for frame in frames])
            return replace(frames[0], rows=dataframes.transform_all(rows, step_of(node)))
        value = operators.evaluate(node, operands)
        return opaque(operands) if value is NotImplemented else taint(value, operands)

    def truth(self, value: Value, test: ast.expr) -> bool | None:
        """Whether a condition is true, or None if that is not certain.

        A user may change a setting such as `DEBUG = False`, so a test of settings is never certain.
        """
        if not is_known(value):
            return None
        tested = [node.id for node in ast.walk(test) if isinstance(node, ast.Name)]
        return bool(value) if not tested or any(map(self._is_constant, tested)) else None

    def _is_constant(self, name: str) -> bool:
        value = self.variables.get(name, UNKNOWN)
        return value is None or value == "" or (name in self.given and is_known(value))

    def _literal(self, value: Value, node: ast.expr) -> Value:
        if isinstance(value, str):
            self.lines[value] = node.lineno
        return value if isinstance(value, str) or is_known(value) else UNKNOWN

    def _variable(self, name: str) -> Value:
        try:
            value = self.variables[name]
        except KeyError:
            imported = self.star_import and not hasattr(builtins, name)
            conventional = CONVENTIONAL_NAMES.get(name)
            return Unknown(conventional or (f"{self.star_import}.{name}" if imported else name))
        holds_data = isinstance(value, Unknown) and value.rows.tables
        if holds_data or isinstance(value, Frame | ColumnValue):
            self.uses.append(name)
        return value

    def _unpack(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values = []
        for node in nodes:
            value = self.value(node)
            values += loop_items(value) if isinstance(node, ast.Starred) else [value]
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
        decorators = " ".join(member.decorators) if isinstance(member, FunctionValue) else ""
        return self.apply(member, (), node) if "property" in decorators else member

    def _item(self, subject: Value, key: Value, node: ast.Subscript) -> Value:
        if isinstance(subject, Frame | Locator):
            self.operations.append("select")
            return subscripts.get(PythonCall(self, node, subject, "", [key], {}))
        if isinstance(subject, ColumnValue):
            return columns.compute([subject, key], node)
        return containers.item(subject, key)

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> Value:
        def results(loops: list[ast.comprehension], collection: Value) -> Iterator[Value]:
            loop, *inner = loops
            for _ in self.iterate(loop.target, collection):
                if any(self.truth(self.value(test), test) is False for test in loop.ifs):
                    continue
                for test in loop.ifs:
                    self.variables.update(narrow(test, True, self.value))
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
        return UnsizedList(either(made)) if isinstance(items(collection), UnsizedList) else made

    def _call(self, node: ast.Call) -> Value:
        callee = node.func
        subject = self.value(callee.value if isinstance(callee, ast.Attribute) else callee)
        arguments = self._unpack(node.args)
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
            inner = PythonCall(self, call.node, callee.function, "", arguments, keywords)
            return self._dispatch(inner)
        if call.name and isinstance(callee, Object):
            if callee.is_parser:
                return argparse_defaults.parser_method(call)
            callee, call = _bound(callee.get(call.name), callee), replace(call, receiver=NAMELESS)
        elif call.name:
            if isinstance(callee, Unknown) and not callee.name:
                call = replace(call, receiver=replace(callee, name=WILDCARD))
            callee = None
        elif isinstance(callee, Unknown):
            module, _, name = callee.name.rpartition(".")
            call = replace(call, receiver=replace(callee, name=module), name=name)
        if isinstance(callee, FunctionValue | Object):
            return self.invoke(callee, call)
        result = either(map(dispatch.call_result, _alternatives(call)))
        result = taint(result, [call.receiver, *call.values])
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
