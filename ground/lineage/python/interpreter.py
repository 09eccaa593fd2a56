"""Go through a script's statements in order, taking every way that it could go."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ground.lineage.python import (
    argparse_defaults,
    containers,
    dataframes,
    parameters,
    source,
    subscripts,
)
from ground.lineage.python.call import Beside, PythonCall, step_of
from ground.lineage.python.expressions import Expressions
from ground.lineage.python.imports import Imports
from ground.lineage.python.narrowing import Facts, facts
from ground.lineage.python.prefilter import SOUNDS_LIKE_IO, leads_to_files, mentions
from ground.lineage.python.subscripts import Locator
from ground.lineage.python.values import (
    UNKNOWN,
    Frame,
    FunctionValue,
    Object,
    Some,
    Unknown,
    Value,
    combinations,
    data_in,
    either,
    flatten,
    is_counted,
    items,
    names,
    opaque,
    options,
    stand_ins,
)
from ground.lineage.sql.session import SqlSession

# Effort counts the expressions evaluated. A loop that takes more is cut short: its remaining
# rounds count as one, with an unknown item. A script that takes more is cut short, and says so.
LOOP_EFFORT = 10_000
SCRIPT_EFFORT = 500_000
# Each round of a loop that reads or writes may name a file, so it gets this much of what is left.
IO_LOOP_SHARE = 0.2
MAX_CALL_DEPTH = 12


class Exhausted(Exception):
    """The script has taken all the effort that it is allowed."""


@dataclass
class Activation:
    """One call of one of the script's functions."""

    node: ast.AST | None
    returned: list[Value] = field(default_factory=list)
    yielded: list[Value] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    breaks: list[dict[str, Value]] = field(default_factory=list)  # the variables at each `break`


class Walk(Expressions):
    def __init__(self, session: SqlSession, dialect: str | None, beside: Beside) -> None:
        super().__init__(session, dialect, beside)
        self._imports, self._globals = Imports(self), self.variables.maps[0]
        self.cell: int | None = None
        self.most_effort, self._gave_up = SCRIPT_EFFORT, False
        self._stack = [Activation(None)]
        self._doubts = 0  # how many branches that may not be taken are open
        self.uncalled: dict[ast.AST, tuple[FunctionValue, Object | None]] = {}
        self._called: set[ast.AST] = set()
        self._makes: list[str] = []

    def run(self, code: str) -> None:
        """Walk a script, or the code of a notebook's cells."""
        for cell in source.cells(code):
            self.cell = cell.number
            for statement in source.parse(cell, self.ledger):
                with self.guarded(statement.lineno):
                    self.statement(statement)

    def run_uncalled(self) -> None:
        """Walk the functions that nothing in sight calls, callers first, with their defaults."""
        self.cell = None
        leads = leads_to_files([*self._called, *self.uncalled])
        while self.uncalled:
            used = {node: mentions(node) for node in self.uncalled}
            mentioned = set().union(*used.values())
            for node in sorted(used, key=lambda node: getattr(node, "name", "") in mentioned):
                unseen = self.uncalled.pop(node, None)
                if unseen and used[node] & leads:
                    self._call_unseen(*unseen)

    def _call_unseen(self, function: FunctionValue, owner: Object | None) -> None:
        call = PythonCall(self, ast.copy_location(ast.Name(""), function.node), None, "", (), {})
        with self.guarded(function.node.lineno):
            if owner and "staticmethod" not in function.decorators:
                instance = owner.instance or self.invoke(owner, call)
                function = replace(function, bound=(instance,))
            if function.node not in self._called:
                self.invoke(function, call)

    @contextmanager
    def guarded(self, line: int | None = None) -> Iterator[None]:
        """Let the block fail alone, and report that at `line`, if one is given."""
        before = self.variables, list(self._stack), self._doubts
        try:
            yield
        except (Exhausted, RecursionError, LookupError, TypeError, ValueError):
            # Code that would fail if run can hand a model values that it has no rule for.
            self.variables, self._stack, self._doubts = before
            if line and not self._gave_up:
                self._gave_up = self.effort > SCRIPT_EFFORT
                self.ledger.report(line, "this code is too involved to follow to its end")

    def _block(self, statements: Sequence[ast.stmt]) -> bool:
        """Walk statements, and say whether the block is certain to be left before its end."""
        return any(map(self.statement, statements))

    def statement(self, node: ast.stmt) -> bool:
        if self.effort > self.most_effort:
            raise Exhausted
        match node:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr() | ast.Return():
                with self._operation_at(node.lineno):
                    self._simple(node)
            case ast.If():
                truth = self.truth(self.value(node.test), node.test)
                if truth is None:
                    known = [facts(node.test, passes, self.value) for passes in (True, False)]
                    return self._branches([node.body, node.orelse], known)
                return self._block(node.body if truth else node.orelse)
            case ast.Try() | ast.TryStar():
                handlers = [handler.body for handler in node.handlers]
                left = self._branches([[*node.body, *node.orelse], *handlers], doubtful=False)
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
        with self.ledger.operation(line, self.cell) as operation:
            yield
            operation.name = ".".join(dict.fromkeys(self.operations)) or "assign"
            operation.uses, operation.makes = self.uses, self._makes
        self.uses, self._makes, self.operations = outer

    def _simple(
        self, node: ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Return
    ) -> None:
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
                self.assign(target.value, Some(value), statement)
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
                subscripts.put(place, value, step_of(statement), certain=not self._doubts)
                self._makes += self.uses[-1:]
                self.operations.append("assign")
            case Object() | dict():
                entries = subject.attributes if isinstance(subject, Object) else subject
                key = containers.key_of(key)
                stays = key in entries and (self._doubts or key is UNKNOWN)
                entries[key] = either([entries[key], value]) if stays else value
            case list() if isinstance(key, int) and -len(subject) <= key < len(subject):
                subject[key] = value

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            frame = self.value(target.value) if isinstance(target, ast.Subscript) else None
            if isinstance(target, ast.Subscript) and isinstance(frame, Frame):
                frame.rows = frame.rows.without(names(self.value(target.slice)))

    def _branches(
        self, branches: list[list[ast.stmt]], known: Sequence[Facts] = (), doubtful: bool = True
    ) -> bool:
        """Walk each from the same start, with what is `known` in it.

        Afterwards a variable has any value that one gave it.
        """
        local = self.variables.maps[0]
        start, ends = dict(local), []
        for position, branch in enumerate(branches):
            local.clear()
            local.update(start | (known[position] if known else {}))
            self._doubts += (doubt := doubtful or position > 0)
            if not self._block(branch):
                ends.append(dict(local))
            self._doubts -= doubt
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
        activation = self._stack[-1]
        outer, activation.breaks = activation.breaks, []
        self._repeat(node)
        ends, activation.breaks = activation.breaks, outer
        if not self._block(node.orelse):
            ends.append(dict(self.variables.maps[0]))
        self._merge(ends)

    def _repeat(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        collection = Some(UNKNOWN) if isinstance(node, ast.While) else self.value(node.iter)
        if collection in ([], {}):  # it may have been filled by code that is out of sight
            collection = Some(UNKNOWN)
        if not is_counted(collection):
            self._forget_counters(node)
        if isinstance(node, ast.While):
            self.value(node.test)
            self._block(node.body)
        else:
            is_io = any(map(SOUNDS_LIKE_IO.search, mentions(node)))
            share = int((SCRIPT_EFFORT - self.effort) * IO_LOOP_SHARE) if is_io else 0
            for _ in self.rounds(node.target, collection, share):
                self._block(node.body)

    def _forget_counters(self, loop: ast.stmt) -> None:
        """A number that changes in a loop of unknown length is not known in any round."""
        for name in (node for node in ast.walk(loop) if isinstance(node, ast.Name)):
            if isinstance(name.ctx, ast.Store) and isinstance(self.variables.get(name.id), int):
                self.variables[name.id] = UNKNOWN

    def rounds(self, target: ast.expr, collection: Value, effort: int = 0) -> Iterator[None]:
        self.given |= mentions(target)
        limit = self.effort + max(effort, LOOP_EFFORT)
        for member in stand_ins(collection):
            too_long = self.effort > limit
            self.assign(target, UNKNOWN if too_long else member, target)
            yield
            if too_long:
                return

    def _declare(self, node: ast.stmt) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                self._imports.run(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.variables[node.name] = function = FunctionValue(node, self.variables)
                if node not in self._called:
                    self.uncalled[node] = function, None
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
                if member.node in self.uncalled:
                    self.uncalled[member.node] = method, made
        return made

    def invoke(self, callee: FunctionValue | Object, call: PythonCall) -> Value:
        if isinstance(callee, Object):
            return self._instantiate(callee, call) if callee.is_class else UNKNOWN
        if callee.variables.maps[-1] is self._globals:
            return self._call_function(callee, call)
        result = UNKNOWN
        with self._imports.visit():
            result = self._call_function(callee, call)
        # What could not be followed in a module may still hold the data that went in.
        return opaque([result, *call.values], result.name) if type(result) is Unknown else result

    def _call_function(self, callee: FunctionValue, call: PythonCall) -> Value:
        node = callee.node
        if len(self._stack) > MAX_CALL_DEPTH or any(open_.node is node for open_ in self._stack):
            return UNKNOWN
        self._called.add(node)
        self.uncalled.pop(node, None)
        outer, self.variables = self.variables, callee.variables.new_child()
        self._stack.append(activation := Activation(node))
        keywords = argparse_defaults.declared_defaults(callee, self.value) | call.keywords
        given = parameters.given(node.args, [*callee.bound, *call.arguments], keywords)
        self.given.update(given)
        self.variables.update(parameters.defaults(node.args, given, self.value) | given)
        if isinstance(node, ast.Lambda):
            activation.returned.append(self.value(node.body))
        else:
            self._block(node.body)
        self._stack.pop()
        self.variables = outer
        return (
            Some(either(activation.yielded)) if activation.yielded else either(activation.returned)
        )

    def _instantiate(self, kind: Object, call: PythonCall) -> Object:
        kind.instance = instance = Object(bases=(kind,))
        if isinstance(initialise := kind.get("__init__"), FunctionValue):
            self.invoke(replace(initialise, bound=(instance,)), call)
        else:  # a dataclass, or the like
            fields = [
                name for name, v in kind.attributes.items() if not isinstance(v, FunctionValue)
            ]
            instance.attributes = dict(zip(fields, call.arguments, strict=False)) | call.keywords
            if isinstance(finish := kind.get("__post_init__"), FunctionValue):
                self.apply(replace(finish, bound=(instance,)), (), call.node)
        return instance
