"""Reads the numbers in attributes, which libclang gives only as printed text."""

from __future__ import annotations

import ast
import operator
import re

from ptxcore_frontend.lowering import libclang
from ptxcore_frontend.lowering.libclang import Cursor

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
}
_SUFFIX = re.compile(r"(?<=\d)U?L*\b")


def first_arguments(declaration: Cursor, names: str) -> list[int | None]:
    """One for each attribute whose name matches; None if it is more than sums of literals."""
    text = libclang.printed(declaration)
    found = []
    for match in re.finditer(rf"\b(?:{names})\(((?:[^(),]|\([^()]*\))*)", text):
        try:
            found.append(_value(ast.parse(_SUFFIX.sub("", match[1]).strip(), mode="eval").body))
        except SyntaxError:
            found.append(None)
    return found


def _value(node: ast.expr) -> int | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        left, right = _value(node.left), _value(node.right)
        if left is not None and right:
            return int(_OPERATORS[type(node.op)](left, right))
    return None
