"""The parts of libclang that its Python binding leaves out, or reaches too slowly."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from ctypes import POINTER, byref, c_double, c_int, c_longlong, c_uint, c_ulonglong, c_void_p
from importlib import import_module
from pathlib import Path
from typing import Any

cindex: Any = import_module("clang.cindex")
BUNDLED = Path(cindex.__file__).parent / "native"

Cursor = Any
ClangType = Any
Kind: Any = cindex.CursorKind
TypeKind: Any = cindex.TypeKind

FUNCTIONS = frozenset(
    {Kind.FUNCTION_DECL, Kind.CXX_METHOD, Kind.CONSTRUCTOR, Kind.CONVERSION_FUNCTION}
    | {Kind.DESTRUCTOR}
)
RECORDS = frozenset({Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.UNION_DECL})
REFERENCES = frozenset({TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE})
_EXPRESSION_IDS = frozenset({*range(100, 200), Kind.BUILTIN_BIT_CAST_EXPR.value})
_STATEMENT_IDS = range(200, 350)
_VALUE_IS_INTEGER, _VALUE_IS_FLOAT = 1, 2
_MACRO_BIT = 1 << 31
_UNARY = ("", "x++", "x--", "++", "--", "&", "*", "+", "-", "~", "!")
_BINARY = (
    " .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,"
)
_BINARY_OPERATORS = _BINARY.split(" ")


class _RangeList(ctypes.Structure):
    _fields_ = (("count", c_uint), ("ranges", POINTER(cindex.SourceRange)))


_library = ctypes.CDLL(cindex.conf.get_filename())


def _bind(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)(("clang_" + name, _library))


_C, _L, _R = cindex.Cursor, cindex.SourceLocation, cindex.SourceRange
_Visitor = ctypes.CFUNCTYPE(c_int, _C, _C, c_void_p)
_visit = _bind("visitChildren", c_uint, _C, _Visitor, c_void_p)
_evaluate = _bind("Cursor_Evaluate", c_void_p, _C)
_result_kind = _bind("EvalResult_getKind", c_int, c_void_p)
_is_unsigned = _bind("EvalResult_isUnsignedInt", c_uint, c_void_p)
_as_unsigned = _bind("EvalResult_getAsUnsigned", c_ulonglong, c_void_p)
_as_signed = _bind("EvalResult_getAsLongLong", c_longlong, c_void_p)
_as_double = _bind("EvalResult_getAsDouble", c_double, c_void_p)
_dispose_result = _bind("EvalResult_dispose", None, c_void_p)
_initializer = _bind("Cursor_getVarDeclInitializer", _C, _C)
_unary_kind = _bind("getCursorUnaryOperatorKind", c_int, _C)
_binary_kind = _bind("getCursorBinaryOperatorKind", c_int, _C)
_extent = _bind("getCursorExtent", _R, _C)
_start, _end = _bind("getRangeStart", _L, _R), _bind("getRangeEnd", _L, _R)
_DECOMPOSED = (_L, POINTER(c_void_p), POINTER(c_uint), c_void_p, POINTER(c_uint))
_file_location = _bind("getFileLocation", None, *_DECOMPOSED)
_spelling_location = _bind("getSpellingLocation", None, *_DECOMPOSED)
_skipped = _bind("getAllSkippedRanges", POINTER(_RangeList), c_void_p)
_dispose_ranges = _bind("disposeSourceRangeList", None, POINTER(_RangeList))
_contents = _bind("getFileContents", c_void_p, c_void_p, c_void_p, POINTER(ctypes.c_size_t))
location = _bind("getCursorLocation", _L, _C)
_in_system_header = _bind("Location_isInSystemHeader", c_int, _L)
is_invalid = _bind("isInvalidDeclaration", c_uint, _C)
has_static_storage = _bind("Cursor_hasVarDeclGlobalStorage", c_int, _C)
is_extern = _bind("Cursor_hasVarDeclExternalStorage", c_int, _C)

_visited: list[Cursor] = []


@_Visitor  # type: ignore[untyped-decorator]
def _collect(child: Cursor, _parent: Cursor, _data: object) -> int:
    _visited.append(child)
    return 1


def children(cursor: Cursor) -> list[Cursor]:
    _visit(cursor, _collect, None)
    found = _visited.copy()
    _visited.clear()
    for child in found:
        child._tu = cursor._tu
    return found


def descendants(cursor: Cursor) -> Iterator[Cursor]:
    pending = [cursor]
    while pending:
        yield (current := pending.pop())
        pending += reversed(children(current))


def declarations(top: Cursor) -> list[Cursor]:
    """The children that are declarations, and not in a system header."""
    return [
        child
        for child in children(top)
        if not 500 <= child._kind_id < 600 and not _in_system_header(location(child))
    ]


def is_expression(cursor: Cursor) -> bool:
    return cursor._kind_id in _EXPRESSION_IDS


def is_code(cursor: Cursor) -> bool:
    return cursor._kind_id in _EXPRESSION_IDS or cursor._kind_id in _STATEMENT_IDS


def operands(cursor: Cursor) -> list[Cursor]:
    return [child for child in children(cursor) if is_expression(child)]


def unwrapped(cursor: Cursor) -> Cursor:
    """What is under any brackets, implicit conversions and template parameters."""
    while (
        cursor.kind in (Kind.UNEXPOSED_EXPR, Kind.PAREN_EXPR)
        or (cursor.kind == Kind.DECL_REF_EXPR and cursor.referenced is None)
    ) and (inner := operands(cursor)):
        cursor = inner[-1]
    return cursor


def attributes(declaration: Cursor) -> set[Any]:
    return {child.kind for child in children(declaration) if 400 <= child._kind_id < 500}


def initializer(variable: Cursor) -> Cursor | None:
    found = _initializer(variable)
    found._tu = variable._tu
    return found if is_expression(found) else None


def evaluate(cursor: Cursor) -> int | float | None:
    """The value, if it is known when compiling. Side effects are ignored."""
    result = _evaluate(cursor)
    if not result:
        return None
    kind = _result_kind(result)
    value: int | float | None = None
    if kind == _VALUE_IS_INTEGER:
        value = _as_unsigned(result) if _is_unsigned(result) else _as_signed(result)
    elif kind == _VALUE_IS_FLOAT:
        value = _as_double(result)
    _dispose_result(result)
    return value


def unary_operator(cursor: Cursor) -> str:
    """A postfix one is `x++` or `x--`. One that is not standard is empty."""
    kind: int = _unary_kind(cursor)
    return _UNARY[kind] if kind < len(_UNARY) else ""


def binary_operator(cursor: Cursor) -> str:
    kind: int = _binary_kind(cursor)
    return _BINARY_OPERATORS[kind]


def bounds(cursor: Cursor) -> tuple[Any, Any]:
    extent = _extent(cursor)
    return _start(extent), _end(extent)


def same_extent(one: Cursor, other: Cursor) -> bool:
    return bytes(_extent(one)) == bytes(_extent(other))


def from_macro(location: Any) -> bool:
    return bool(location.int_data & _MACRO_BIT)


def position(location: Any, *, spelled: bool = False) -> tuple[int, int, int]:
    """File handle, line and offset: of a macro's use, or if `spelled`, in its definition."""
    file, line, offset = c_void_p(), c_uint(), c_uint()
    locate = _spelling_location if spelled else _file_location
    locate(location, byref(file), byref(line), None, byref(offset))
    return file.value or 0, line.value, offset.value


def main_file(unit: Any) -> int:
    return position(unit.get_location(unit.spelling, 0))[0]


def file_name(handle: int) -> str:
    return str(cindex.File(ctypes.cast(handle, cindex.c_object_p)).name)


def file_contents(unit: Any, handle: int) -> bytes:
    size = ctypes.c_size_t()
    data = _contents(unit.obj, handle, byref(size))
    return ctypes.string_at(data, size.value) if data else b""


def skipped_ranges(unit: Any) -> list[tuple[int, int, int]]:
    """File handle, start and end of what the preprocessor skipped outside system headers."""
    listed = _skipped(unit.obj)
    found = []
    for each in listed.contents.ranges[: listed.contents.count]:
        if not _in_system_header(start := _start(each)):
            handle, _, offset = position(start)
            found.append((handle, offset, position(_end(each))[2]))
    _dispose_ranges(listed)
    return found


def printed(declaration: Cursor) -> str:
    """The declaration without a body or an initialiser, as clang would write it."""
    policy = cindex.PrintingPolicy.create(declaration)
    properties = cindex.PrintingPolicyProperty
    policy.set_property(properties.TerseOutput, 1)
    policy.set_property(properties.SuppressInitializers, 1)
    return str(declaration.pretty_printed(policy))


def is_function(kind: ClangType) -> bool:
    """Whether it is a function, or a pointer to one."""
    kind = kind.get_canonical()
    return bool(
        (kind.get_pointee() if kind.kind == TypeKind.POINTER else kind).kind
        == TypeKind.FUNCTIONPROTO
    )


def is_record(kind: ClangType) -> bool:
    return bool(kind.get_canonical().kind == TypeKind.RECORD)
