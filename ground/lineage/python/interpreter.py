"""Interpret a script's statements in order, taking every branch that it could take."""

import ast
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ground.lineage.python import argparse_defaults, containers, dataframes, source, subscripts
from ground.lineage.python.call import (
    LoadScripts,
    PythonCall,
    bind_arguments,
    bind_defaults,
    step_of,
)
from ground.lineage.python.expressions import ExpressionEvaluator
from ground.lineage.python.imports import ModuleLoader
from ground.lineage.python.narrowing import Narrowed, narrow
from ground.lineage.python.source import IO_NAME, names_reaching_io, names_used
from ground.lineage.python.subscripts import Locator
from ground.lineage.python.values import (
    UNKNOWN,
    Frame,
    FunctionValue,
    Object,
    Unknown,
    UnsizedList,
    Value,
    combinations,
    data_in,
    either,
    flatten,
    has_length,
    items,
    loop_items,
    names,
    opaque,
    options,
)
from ground.lineage.sql.session import SqlSession

# Cost counts the expressions evaluated. A loop over its budget treats its remaining iterations as
# one, with an unknown item. A script over its budget is cut short, and that is reported.
LOOP_BUDGET = 10_000
SCRIPT_BUDGET = 500_000
# For code in imported modules: the budget of one statement or call, and of all of them together.
MODULE_CALL_BUDGET, MODULES_BUDGET = 5_000, 50_000
# Each iteration of an I/O loop may name a file, so it gets this share of the remaining budget.
IO_LOOP_SHARE = 0.2
MAX_CALL_DEPTH = 12

SimpleStatement = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Return


class BudgetExceeded(Exception):
    """The script has used up its budget."""


@dataclass
class CallFrame:
    """One call of one of the script's functions."""

    node: ast.AST | None
    returned: list[Value] = field(default_factory=list)
    yielded: list[Value] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    breaks: list[dict[str, Value]] = field(default_factory=list)  # the variables at each `break`


class Interpreter(ExpressionEvaluator):
    def __init__(self, session: SqlSession, dialect: str | None, load_scripts: LoadScripts) -> None:
        super().__init__(session, dialect, load_scripts)
        self._loader = ModuleLoader(load_scripts, self._run_module)
        self._globals = self.variables.maps[0]
        self.cell: int | None = None
        self._budget, self._modules_budget, self._gave_up = SCRIPT_BUDGET, MODULES_BUDGET, False
        self._stack = [CallFrame(None)]
        self._open_branches = 0  # open branches that may not be taken
        self._uncalled: dict[ast.AST, tuple[FunctionValue, Object | None]] = {}
        self._called: set[ast.AST] = set()
        self._makes: list[str] = []

    def run(self, code: str) -> None:
        """Interpret a script, or the code of a notebook's cells."""
        for cell in source.cells(code):
            self.cell = cell.number
            for statement in source.parse(cell, self.collector):
                with self._guarded(statement.lineno):
                    self.statement(statement)

    def run_uncalled(self) -> None:
        """Interpret the functions that nothing calls, callers first, with default arguments."""
        self.cell = None
        reaching_io = names_reaching_io([*self._called, *self._uncalled])
        while self._uncalled:
            used = {node: names_used(node) for node in self._uncalled}
            mentioned = set().union(*used.values())
            for node in sorted(used, key=lambda node: getattr(node, "name", "") in mentioned):
                uncalled = self._uncalled.pop(node, None)
                if uncalled and used[node] & reaching_io:
                    self._call_uncalled(*uncalled)

    def _call_uncalled(self, function: FunctionValue, owner: Object | None) -> None:
        call = PythonCall(self, ast.copy_location(ast.Name(""), function.node), None, "", (), {})
        with self._guarded(function.node.lineno):
            if owner and "staticmethod" not in function.decorators:
                instance = owner.instance or self.invoke(owner, call)
                function = replace(function, bound=(instance,))
            if function.node not in self._called:
                self.invoke(function, call)

    @contextmanager
    def _guarded(self, line: int | None = None) -> Iterator[None]:
        """Catch an error in the block, and report it at `line` if one is given."""
        before = self.variables, list(self._stack), self._open_branches
        try:
            yield
        except (BudgetExceeded, RecursionError, LookupError, TypeError, ValueError):
            # Code that would fail if run can pass values that a library's model has no rule for.
            self.variables, self._stack, self._open_branches = before
            if line and not self._gave_up:
                self._gave_up = self.cost > SCRIPT_BUDGET
                self.collector.report(
                    line, "this code is too complex, so Ground stopped following it"
                )

    def _run_module(self, statements: list[ast.stmt], namespace: dict[str, Value]) -> None:
        outer = self.variables, self.star_import, dict(self._uncalled)
        self.variables = ChainMap(namespace)
        for statement in statements:
            with self._in_module():
                self.statement(statement)
        self.variables, self.star_import, self._uncalled = outer

    @contextmanager
    def _in_module(self) -> Iterator[None]:
        """A module may be a whole library, so it gets a small budget and its errors no report."""
        start, left, outer = self.cost, self._modules_budget, self._budget
        self._budget = min(outer, start + min(MODULE_CALL_BUDGET, left))
        with self._guarded():
            yield
        self._budget, self._modules_budget = outer, left - (self.cost - start)

    def _block(self, statements: Sequence[ast.stmt]) -> bool:
        """Interpret statements. Returns True if the block always exits early, as by `return`."""
        return any(map(self.statement, statements))

    def statement(self, node: ast.stmt) -> bool:
        if self.cost > self._budget:
            raise BudgetExceeded
        match node:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr() | ast.Return():
                with self._operation_at(node.lineno):
                    self._simple(node)
            case ast.If():
                truth = self.truth(self.value(node.test), node.test)
                if truth is None:
                    known = [narrow(node.test, passes, self.value) for passes in (True, False)]
                    return self._branches([node.body, node.orelse], known)
                return self._block(node.body if truth else node.orelse)
            case ast.Try() | ast.TryStar():
                handlers = [handler.body for handler in node.handlers]
                left = self._branches([[*node.body, *node.orelse], *handlers], is_try=True)
                return self._block(node.finalbody) or left
            case ast.Match():
                return self._branches([*(case.body for case in node.cases), []])
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    with self._operation_at(node.lineno):
                        value = self.value(item.context_expr)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value, node)
                return self._block(node.body)
            case ast.Assert(test=part) | ast.Raise(exc=part):
                with self._operation_at(node.lineno):
                    self.value(part)
            case ast.Break():
                self._stack[-1].breaks.append(dict(self.variables.maps[0]))
            case ast.Delete():
                self._delete(node)
            case _:
                self._declare(node)
        return isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break)

    @contextmanager
    def _operation_at(self, line: int) -> Iterator[None]:
        """Add to the workflow what one statement does with data, if anything."""
        outer = self.uses, self._makes, self.operations
        self.uses, self._makes, self.operations = [], [], []
        with self.collector.operation(line, self.cell) as operation:
            yield
            operation.name = ".".join(dict.fromkeys(self.operations)) or "assign"
            operation.uses, operation.makes = self.uses, self._makes
        self.uses, self._makes, self.operations = outer

    def _simple(self, node: SimpleStatement) -> None:
        match node:
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value, node)
            case ast.AnnAssign():
                self.assign(node.target, self.value(node.value) if node.value else UNKNOWN, node)
            case ast.AugAssign():
                whole = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
                self.assign(node.target, self.value(whole), node)
            case ast.Return():
                self._stack[-1].returned.append(self.value(node.value))
            case ast.Expr(value=ast.Yield(value=item)):
                self._stack[-1].yielded.append(self.value(item))
            case _:
                self.value(node.value)

    def assign(self, target: ast.expr, value: Value, statement: ast.stmt | ast.expr) -> None:
        match target:
            case ast.Name():
                is_global = target.id in self._stack[-1].globals
                (self.variables.maps[-1] if is_global else self.variables)[target.id] = value
                if not isinstance(value, list | dict) and data_in([value]):
                    self._makes.append(target.id)
            case ast.Tuple() | ast.List():
                placed = not any(isinstance(part, ast.Starred) for part in target.elts)
                for position, part in enumerate(target.elts):
                    members = (containers.item(items(v), position) for v in options(value))
                    self.assign(part, either(members) if placed else UNKNOWN, statement)
            case ast.Starred():
                self.assign(target.value, UnsizedList(value), statement)
            case ast.Attribute() | ast.Subscript():
                key = target.attr if isinstance(target, ast.Attribute) else self.value(target.slice)
                for subject, one in combinations([self.value(target.value), key]):
                    self._put(PythonCall(self, target, subject, "", [one], {}), value, statement)

    def _put(self, place: PythonCall, value: Value, statement: ast.stmt | ast.expr) -> None:
        subject, key = place.receiver, place.arguments[0]
        is_attribute = isinstance(place.node, ast.Attribute)
        match subject:
            case Frame() if is_attribute and key == "columns":
                subject.rows = dataframes.relabel(subject.rows, flatten(value), place.line)
            case Frame() if is_attribute and key == "index":
                pass
            case Frame() | Locator():
                subscripts.put(place, value, step_of(statement), certain=not self._open_branches)
                self._makes += self.uses[-1:]
                self.operations.append("assign")
            case Object() | dict():
                entries = subject.attributes if isinstance(subject, Object) else subject
                key = containers.key_of(key)
                stays = key in entries and (self._open_branches or key is UNKNOWN)
                entries[key] = either([entries[key], value]) if stays else value
            case list() if isinstance(key, int) and -len(subject) <= key < len(subject):
                subject[key] = value

    def _delete(self, node: ast.Delete) -> None:
        for target in (each for each in node.targets if isinstance(each, ast.Subscript)):
            if isinstance(frame := self.value(target.value), Frame):
                frame.rows = dataframes.drop_columns(frame, names(self.value(target.slice)))

    def _branches(
        self, branches: list[list[ast.stmt]], known: Sequence[Narrowed] = (), is_try: bool = False
    ) -> bool:
        """Interpret each branch from the same state, with what its condition makes `known`.

        Afterwards a variable may have any value that a branch gave it.
        """
        local = self.variables.maps[0]
        start, ends = dict(local), []
        for position, branch in enumerate(branches):
            local.clear()
            local.update(start | (known[position] if known else {}))
            self._open_branches += (uncertain := position > 0 or not is_try)
            if not self._block(branch):
                ends.append(dict(local))
            self._open_branches -= uncertain
        self._merge(ends)
        for name in set().union(*known) & set(start):
            if any(end[name] is start[name] for end in ends):
                local[name] = start[name]  # which covers the narrower value
        return not ends

    def _merge(self, ends: list[dict[str, Value]]) -> None:
        local = self.variables.maps[0]
        for name in {name for end in ends for name in end if end[name] is not local.get(name)}:
            local[name] = either(end[name] for end in ends if name in end)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        frame = self._stack[-1]
        outer, frame.breaks = frame.breaks, []
        self._repeat(node)
        ends, frame.breaks = frame.breaks, outer
        if not self._block(node.orelse):
            ends.append(dict(self.variables.maps[0]))
        self._merge(ends)

    def _repeat(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        collection = UnsizedList(UNKNOWN) if isinstance(node, ast.While) else self.value(node.iter)
        if collection in ([], {}):  # code that was not interpreted may have filled it
            collection = UnsizedList(UNKNOWN)
        if not has_length(collection):
            self._forget_counters(node)
        if isinstance(node, ast.While):
            self.value(node.test)
            self._block(node.body)
        else:
            is_io = any(map(IO_NAME.search, names_used(node)))
            share = int((SCRIPT_BUDGET - self.cost) * IO_LOOP_SHARE) if is_io else 0
            for _ in self.iterate(node.target, collection, share):
                self._block(node.body)

    def _forget_counters(self, loop: ast.stmt) -> None:
        """Mark as unknown the integers that change in a loop of unknown length."""
        for name in (node for node in ast.walk(loop) if isinstance(node, ast.Name)):
            if isinstance(name.ctx, ast.Store) and isinstance(self.variables.get(name.id), int):
                self.variables[name.id] = UNKNOWN

    def iterate(self, target: ast.expr, collection: Value, budget: int = 0) -> Iterator[None]:
        self.given |= names_used(target)
        limit = self.cost + max(budget, LOOP_BUDGET)
        for member in loop_items(collection):
            too_long = self.cost > limit
            self.assign(target, UNKNOWN if too_long else member, target)
            yield
            if too_long:
                return

    def _declare(self, node: ast.stmt) -> None:
        match node:
            case ast.Import():
                self._loader.run_import(node, self.variables)
            case ast.ImportFrom():
                if not self._loader.run_import_from(node, self.variables):
                    self.star_import = node.module or ""
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.variables[node.name] = function = FunctionValue(node, self.variables)
                if node not in self._called:
                    self._uncalled[node] = function, None
            case ast.ClassDef():
                self.variables[node.name] = self._class(node)
            case ast.Global():
                self._stack[-1].globals.update(node.names)

    def _class(self, node: ast.ClassDef) -> Object:
        bases = tuple(base for base in map(self.value, node.bases) if isinstance(base, Object))
        outer, self.variables = self.variables, self.variables.new_child()
        self._block(node.body)
        made = Object(dict(self.variables.maps[0]), bases, is_class=True)
        self.variables = outer
        for name, member in made.attributes.items():
            if isinstance(member, FunctionValue):
                made.attributes[name] = method = FunctionValue(member.node, outer)
                if member.node in self._uncalled:
                    self._uncalled[member.node] = method, made
        return made

    def invoke(self, callee: FunctionValue | Object, call: PythonCall) -> Value:
        if isinstance(callee, Object):
            return self._instantiate(callee, call) if callee.is_class else UNKNOWN
        if callee.variables.maps[-1] is self._globals:
            return self._call_function(callee, call)
        result = UNKNOWN
        with self._in_module():
            result = self._call_function(callee, call)
        # An unknown result from a module may still hold the data that was passed in.
        return opaque([result, *call.values], result.name) if type(result) is Unknown else result

    def _call_function(self, callee: FunctionValue, call: PythonCall) -> Value:
        node = callee.node
        if len(self._stack) > MAX_CALL_DEPTH or any(open_.node is node for open_ in self._stack):
            return UNKNOWN
        self._called.add(node)
        self._uncalled.pop(node, None)
        outer, self.variables = self.variables, callee.variables.new_child()
        self._stack.append(frame := CallFrame(node))
        keywords = argparse_defaults.declared_defaults(callee, self.value) | call.keywords
        given = bind_arguments(node.args, [*callee.bound, *call.arguments], keywords)
        self.given.update(given)
        self.variables.update(bind_defaults(node.args, given, self.value) | given)
        if isinstance(node, ast.Lambda):
            frame.returned.append(self.value(node.body))
        else:
            self._block(node.body)
        self._stack.pop()
        self.variables = outer
        return UnsizedList(either(frame.yielded)) if frame.yielded else either(frame.returned)

    def _instantiate(self, kind: Object, call: PythonCall) -> Object:
        kind.instance = instance = Object(bases=(kind,))
        if isinstance(init := kind.get("__init__"), FunctionValue):
            self.invoke(replace(init, bound=(instance,)), call)
        else:  # a dataclass, or the like
            fields = [k for k, v in kind.attributes.items() if not isinstance(v, FunctionValue)]
            instance.attributes = dict(zip(fields, call.arguments, strict=False)) | call.keywords
            if isinstance(finish := kind.get("__post_init__"), FunctionValue):
                self.apply(replace(finish, bound=(instance,)), (), call.node)
        return instance
