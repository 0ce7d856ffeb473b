"""From text to a `Module`.

One pattern reads the statements that make up nearly all of a real file. Whatever it does not
match goes to `StatementReader`, which knows the whole grammar and gives the same result slowly.
"""

from __future__ import annotations

import re

from ptxcore.errors import InputError
from ptxcore.ptx.builder import Builder
from ptxcore.ptx.limits import MAX_INPUT_BYTES
from ptxcore.ptx.module import Module
from ptxcore.ptx.nodes import Function, Instruction, Opcode
from ptxcore.ptx.operand_reader import read_plain_operands
from ptxcore.ptx.operands import Negated
from ptxcore.ptx.statements import StatementReader
from ptxcore.ptx.tokens import BLANK, NAME, ParseError

_NUMBER = r"[ \t]+(0|[1-9]\d{0,8})"
# The bound on the operands keeps a huge line with no semicolon from being scanned over and over.
_COMMON_STATEMENT = re.compile(
    rf"""{BLANK}(?:
      (?P<instruction>(?:@(!?)({NAME})[ \t]+)?([a-z][a-z0-9_]*+(?:\.\w+(?:::\w+)*)*+)(?![\w$])
        [ \t]*+([^;\n/:]{{0,4000}}+);)
    | (?P<loc>\.loc{_NUMBER * 3}
        (?:,[ ]function_name[ ]{NAME},[ ]inlined_at{_NUMBER * 3})?[ \t]*(//.*)?\n(?![ \t]*,))
    | (?P<label>{NAME})\s*:(?!{BLANK}\.(?:call|branch))
    | (?P<open>\{{) | (?P<close>\}}) )""",
    re.VERBOSE | re.ASCII,
)


def parse(text: str) -> Module:
    """Read PTX. Mistakes are collected in the module; only a stated limit raises InputError."""
    if len(text) > MAX_INPUT_BYTES:
        raise InputError(f"the text is longer than the limit of {MAX_INPUT_BYTES >> 20} MiB")
    # NVRTC ends its output with C's terminator.
    clean = text.removeprefix("\ufeff").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n")
    builder = Builder(clean)
    builder.module.has_byte_order_mark = text.startswith("\ufeff")
    statements = StatementReader(builder)
    offset = 0
    while offset < len(clean) and not builder.gave_up:
        if builder.function:
            offset = _read_common_statements(builder, builder.function, offset)
        offset = statements.read_at(offset)
    return builder.finish()


def _read_common_statements(builder: Builder, function: Function, offset: int) -> int:
    """Read on until the function ends or a statement needs the full grammar."""
    text, append = builder.module.text, function.instructions.append
    match_statement, parse_opcode = _COMMON_STATEMENT.match, Opcode.parse
    while match := match_statement(text, offset):
        kind, end = match.lastgroup, match.end()
        if kind == "instruction":
            negation, predicate, opcode, operand_text = match.group(2, 3, 4, 5)
            scope = builder.scope
            try:
                operands = read_plain_operands(operand_text, scope) if operand_text else ()
                guards = read_plain_operands(predicate, scope) if predicate else (None,)
            except ParseError:
                break
            if operands is None or guards is None:
                break
            guard = Negated(guards[0]) if negation and guards[0] else guards[0]
            append(Instruction(parse_opcode(opcode), operands, guard, match.start(1), end))
        elif kind == "loc":
            file, line, column, caller_file, caller_line, caller_column, comment = match.groups()[
                6:13
            ]
            caller = (
                (int(caller_file), int(caller_line), int(caller_column)) if caller_file else None
            )
            place = int(file), int(line), int(column)
            builder.sources.mark(match.start(kind), place, caller, comment or "")
        elif kind == "label":
            builder.add_label(function, match[kind], *match.span(kind))
        elif kind == "open":
            builder.open_block(end - 1)
        else:
            builder.close_block(end)
            if not builder.function:
                return end
        offset = end
    return offset
