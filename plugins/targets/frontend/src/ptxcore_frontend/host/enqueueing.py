"""Replaces each kernel's body with the call that runs its code on the device."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ptxcore import Severity
from ptxcore_frontend.host import removal, tokens
from ptxcore_frontend.host.declarations import declared_name
from ptxcore_frontend.lexing import skip_space
from ptxcore_frontend.nodes import Span

if TYPE_CHECKING:
    from ptxcore_frontend.host.draft import Draft
    from ptxcore_frontend.host.kernels import KernelHead
    from ptxcore_frontend.host.port import HostPort
    from ptxcore_frontend.ir.program import Function

_INDENT = re.compile(rb"[ \t]*")


def replace_bodies(port: HostPort) -> None:
    typed: dict[int, Function] = {}
    for function in (each for program in port.programs for each in program.functions):
        if function.kernel and function.place.file == port.origin:
            typed.setdefault(function.place.start, function)
    for head in port.kernels:
        if head.body:
            starts = [at for at in range(head.start, head.body.start) if at in typed]
            _replace_body(port, head, head.body, typed[starts[0]] if starts else None)
    for function in typed.values():
        if function.body and not port.draft.is_replaced(function.body.place.start):
            _replace_macro_made(
                port, function, Span(function.body.place.start, function.body.place.end)
            )


def with_body(draft: Draft, body: Span, statement: str) -> None:
    unit = draft.unit
    lasting = removal.lasting_directives(draft, body)
    if unit.directive_at(body.start) or (b"\n" not in unit.code[slice(*body)] and not lasting):
        draft.replace(body, f"{{ {statement} }}")
        return
    outer = _indent_at(draft, body.end - 1)
    inner = _indent_at(draft, skip_space(unit.code, body.start + 1))
    inner = inner if len(inner) > len(outer) else f"{outer}    "
    end = draft.newline
    draft.replace(body, f"{{{end}{inner}{statement}{end}{outer}}}{end if lasting else ''}{lasting}")


def _indent_at(draft: Draft, offset: int) -> str:
    found = _INDENT.match(draft.unit.source, removal.line_start(draft.unit, offset))
    return found[0].decode() if found else ""


def _replace_body(port: HostPort, head: KernelHead, body: Span, typed: Function | None) -> None:
    draft, unit = port.draft, port.unit
    name = " ".join(unit.code[slice(*head.name)].decode(errors="surrogateescape").split())
    is_plain = typed is not None and not typed.instantiated
    arguments: list[str] | None
    if _has_hidden_parameters(port, head):
        arguments = [each.name for each in typed.parameters] if typed else None
    else:
        arguments = list(_named(draft, head.parameters, "argument", unless=name))
    if name.partition("(")[0] in port.around.qualifiers:
        name = typed.host_name if typed and is_plain else ""
    if arguments is None or not name:
        _give_up(port, head.name.start, name or "kernel", body)
        return
    if head.template and "<" not in name:
        parameters = tokens.items(unit.code, head.template)
        if parameters:
            name += f"<{', '.join(_named(draft, parameters, 'Parameter'))}>"
    call = ", ".join([port.names.in_text(name), head.launch, *arguments])
    with_body(draft, body, f"gpurt::enqueue({call});")
    if typed is None and not head.in_macro:
        message = "no unit compiles or instantiates this kernel, so its code is left out"
        advice = "port again once one does; until then, launching it is an error"
        is_lone_header = not (port.source.units or port.is_cuda_source)
        severity = Severity.WARNING if is_lone_header else Severity.ADVICE
        draft.note(severity, head.name.start, unit.text(head.name), message, advice)


def _has_hidden_parameters(port: HostPort, head: KernelHead) -> bool:
    """Whether the preprocessor decides which parameters there are."""
    code = port.unit.code
    if not head.in_macro and b"#" in code[slice(*head.brackets)]:
        return True
    for item in head.parameters:
        first, name = tokens.words(code, item)[:1], declared_name(code, item)
        if name.start == name.end and first and first[0] in {*port.around.macros, "__VA_ARGS__"}:
            return not code.endswith((b"*", b"&"), *item)
    return False


def _named(draft: Draft, parameters: Sequence[Span], stem: str, unless: str = "") -> Iterator[str]:
    """Gives a name to each that has none, or whose own would hide the kernel's, `unless`."""
    unit = draft.unit
    for number, item in enumerate(parameters, 1):
        span = declared_name(unit.code, item)
        name = unit.text(span)
        if not name:
            name = f"{stem}{number}"
            draft.insert(span.start, f" {name}")
        elif name == unless.partition("<")[0]:
            name += "_"
            draft.replace(span, name)
        is_pack = unit.code.endswith(b"...", 0, tokens.word_before(unit.code, span.start).end)
        yield name + "..." * is_pack


def _replace_macro_made(port: HostPort, function: Function, body: Span) -> None:
    """A kernel whose head is a macro's. If its body is too, the macro has been rewritten."""
    if not port.unit.code.startswith(b"{", body.start):
        return
    if function.instantiated:
        _give_up(port, function.place.start, function.source_name, body)
        return
    arguments = [port.names.in_text(function.host_name), "launch"]
    arguments += [each.name for each in function.parameters]
    with_body(port.draft, body, f"gpurt::enqueue({', '.join(arguments)});")
    port.names.uses.append(body.start)


def _give_up(port: HostPort, offset: int, name: str, body: Span) -> None:
    severity = Severity.ADVICE if port.is_inactive(offset) else Severity.WARNING
    message = "a macro hides this kernel's name or parameters, so it cannot be launched"
    port.draft.note(severity, offset, name, message, "write them out, and port again")
    with_body(port.draft, body, "gpurt::not_ported(__func__);")
