"""Turning a kernel into a Python function that means what the compiled kernel means."""

import ast
import inspect
import textwrap
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import triton.language as tl
from triton.runtime import interpreter

# The names that Triton's rewrite of a kernel's source refers to.
_REWRITE_NAMES = {
    name: getattr(interpreter, name)
    for name in ("interpreter_semantic", "_InterpreterComparison")
    if hasattr(interpreter, name)
}
_rewritten: "weakref.WeakKeyDictionary[Callable[..., Any], types.CodeType]" = weakref.WeakKeyDictionary()


def python_function(fn: Callable[..., Any]) -> Callable[..., Any]:
    """The rewritten ``fn``, in a namespace of its own."""
    cells = zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True)
    namespace = {"range": typed_range, **fn.__globals__, **{name: cell.cell_contents for name, cell in cells}}
    if fn not in _rewritten:
        _rewritten[fn] = _rewrite(fn)
    for name in fn.__code__.co_names:  # `from triton.language import exp` holds the unpatched function
        value = namespace.get(name)
        if isinstance(value, types.FunctionType) and tl.core.is_builtin(value):
            namespace[name] = getattr(tl, value.__name__, value)
    result = types.FunctionType(_rewritten[fn], namespace | _REWRITE_NAMES | _LOGIC, fn.__name__, fn.__defaults__)
    result.__kwdefaults__ = fn.__kwdefaults__
    return result


def _rewrite(fn: Callable[..., Any]) -> types.CodeType:
    """Compile ``fn`` with Triton's source rewrite, keeping its file and line numbers for tracebacks."""
    lines, first_line = inspect.getsourcelines(fn)
    module = ast.parse(textwrap.dedent("".join(lines)))
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].decorator_list = []
    module = ast.fix_missing_locations(interpreter.ASTTransformer().visit(_BlockLogic().visit(module)))
    code = compile(ast.increment_lineno(module, first_line - 1), fn.__code__.co_filename, "exec")
    return next(item for item in code.co_consts if isinstance(item, types.CodeType) and item.co_name == fn.__name__)


class _BlockLogic(ast.NodeTransformer):
    """Compiled, `and`, `or` and `not` work on blocks element by element, and not as in Python."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        result, name = node.values[0], f"_block_{type(node.op).__name__.lower()}"
        for value in node.values[1:]:
            later = ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)
            result = ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [result, later], []), node)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Not):
            return node
        return ast.copy_location(ast.Call(ast.Name("_block_not", ast.Load()), [node.operand], []), node)


def _and(left: Any, right: Callable[[], Any]) -> Any:
    return left.logical_and(right()) if isinstance(left, tl.tensor) else left and right()


def _or(left: Any, right: Callable[[], Any]) -> Any:
    return left.logical_or(right()) if isinstance(left, tl.tensor) else left or right()


def _not(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


_LOGIC = {"_block_and": _and, "_block_or": _or, "_block_not": _not}


def integer(value: int, wide: bool) -> tl.tensor:
    dtype = tl.uint64 if value >= 2**63 else tl.int64 if wide else tl.int32
    return tl.tensor(getattr(interpreter.interpreter_builder, f"get_{dtype.name}")(value), dtype)


def typed_range(
    arg1: Any, arg2: Any = None, step: Any = None, *_hints: Any, **_named_hints: Any
) -> Iterator[tl.tensor]:
    """`range` and `tl.range`. As in compiled code, the loop variable is a Triton integer, not a Python one."""
    bounds = (0, arg1) if arg2 is None else (arg1, arg2)
    steps = range(bounds[0], bounds[1], 1 if step is None else step)
    wide = max(abs(steps.start), abs(steps.stop)) >= 2**31 or any(
        isinstance(bound, tl.tensor) and bound.dtype.primitive_bitwidth == 64 for bound in (*bounds, step)
    )
    return (integer(value, wide) for value in steps)
