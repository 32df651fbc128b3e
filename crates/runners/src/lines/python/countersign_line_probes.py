"""Marks the changed lines in Python 3.8 to 3.11, where a tracer would slow every call down.

A changed file is compiled with a probe before each changed statement, and its bytecode is neither
read nor written. Only a changed file that is run in another way, such as a script, is traced.
"""

from __future__ import annotations

# The module `ast` takes longer to import.
import _ast as ast
import builtins
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from countersign_lines import WatchedFile, WatchedFiles

# A probe looks a key up in the dictionary of this name, which is faster than a call.
PROBES = "__countersign_lines__"
BODIES = ("body", "orelse", "finalbody")


class Probes(dict):  # type: ignore[type-arg] # Python 3.8 has no such arguments.
    """Marks a line the first time that its key, `LINE PATH`, is looked up. Each value is `None`."""

    def __init__(self, files: WatchedFiles) -> None:
        self.files = files

    def __missing__(self, key: str) -> None:
        self[key] = None
        line, path = key.split(" ", 1)
        file = self.files.find(path)
        if file is not None:
            file.mark_line(int(line))


class ProbeInserter:
    def __init__(self, file: WatchedFile) -> None:
        self.file = file

    def probe(self, node: Any) -> Any:
        """An expression that marks the line of `node`, and has the position of its start."""
        key = f"{node.lineno} {self.file.path}"
        tree: Any = compile(f"{PROBES}[{key!r}]", "", "eval", ast.PyCF_ONLY_AST)
        lookup = tree.body
        # Python 3.8 has a further node around the key.
        for part in (lookup, lookup.value, lookup.slice, lookup.slice.value):
            if isinstance(part, ast.expr):
                part.__dict__.update(position(node))
        return lookup

    def is_changed(self, node: Any) -> bool:
        return node.lineno in self.file.statements

    def insert(self, node: Any) -> None:
        for name in BODIES:
            if hasattr(node, name):
                setattr(node, name, self.with_probes(getattr(node, name)))
        for handler in getattr(node, "handlers", ()):
            self.insert(handler)
            if handler.type is not None and self.is_changed(handler):
                either = [self.probe(handler), handler.type]
                handler.type = ast.BoolOp(ast.Or(), either, **position(handler.type))
        if hasattr(node, "cases"):
            node.cases = self.cases_with_probes(node.cases)

    def with_probes(self, statements: list[Any]) -> list[Any]:
        probed = []
        for statement in statements:
            self.insert(statement)
            if not must_stay_first(statement):
                for part in [*getattr(statement, "decorator_list", ()), statement]:
                    if self.is_changed(part):
                        probed.append(ast.Expr(self.probe(part), **position(part)))
            probed.append(statement)
        return probed

    def cases_with_probes(self, cases: list[Any]) -> list[Any]:
        """A pattern cannot hold a probe, so that is the guard of a case which never matches."""
        probed = []
        for case in cases:
            self.insert(case)
            if self.is_changed(case.pattern):
                place = position(case.pattern)
                guard = self.probe(case.pattern)
                probed.append(ast.match_case(ast.MatchAs(**place), guard, [ast.Pass(**place)]))
            probed.append(case)
        return probed


def position(node: Any) -> dict[str, Any]:
    line, column = node.lineno, node.col_offset
    return {"lineno": line, "col_offset": column, "end_lineno": line, "end_col_offset": column}


def must_stay_first(statement: Any) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class Tracer:
    """Traces the changed files that have no probes."""

    def __init__(self) -> None:
        self.files: dict[str, WatchedFile] = {}

    def add(self, path: str, file: WatchedFile) -> None:
        if not self.files and sys.gettrace() is None:
            import threading

            threading.settrace(self.on_call)
            sys.settrace(self.on_call)
        self.files[path] = file
        if sys.gettrace() != self.on_call:
            file.mark_state("unseen")

    def notice_replacement(self) -> None:
        """A process has one tracer. Each new thread is given ours, and that replaces none."""
        if sys.gettrace() == self.on_call:
            for file in self.files.values():
                file.mark_state("unseen")

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        return self.on_line if frame.f_code.co_filename in self.files else None

    def on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            self.files[frame.f_code.co_filename].mark_line(frame.f_lineno)
        return self.on_line


def install(files: WatchedFiles) -> None:
    tracer = Tracer()
    probed_code: list[CodeType] = []
    own_get_code = SourceFileLoader.get_code

    def compile_with_probes(loader: SourceFileLoader, name: str) -> CodeType | None:
        # A loader that rewrites the source is left to do so.
        if type(loader).source_to_code is not SourceFileLoader.source_to_code:
            return None
        path = loader.get_filename(name)
        file = files.find(path)
        if file is None:
            return None
        source = loader.get_data(path)
        tree: Any = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        ProbeInserter(file).insert(tree)
        probed_code.append(compile(tree, path, "exec", dont_inherit=True))
        return probed_code[-1]

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return compile_with_probes(loader, name) or own_get_code(loader, name)

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            path = getattr(arguments[0], "co_filename", "")
            file = files.find(path)
            if file is not None:
                file.mark_state("loaded")
                if not any(code is arguments[0] for code in probed_code):
                    tracer.add(path, file)
        elif event == "sys.settrace":
            tracer.notice_replacement()

    setattr(builtins, PROBES, Probes(files))
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.addaudithook(on_audit)
