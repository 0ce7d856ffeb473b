"""The table that ends a unit, by which `gpurt::enqueue` finds each kernel in the `.cl` file."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ptxcore_frontend.host.makefile import EMBEDDED_SUFFIX

if TYPE_CHECKING:
    from ptxcore_frontend.host.port import HostPort
    from ptxcore_opencl.device import DeviceCode, Kernel

_FLAGS = {
    "SUB_GROUPS_OF_32": "gpurt::uses_sub_groups",
    "SHUFFLES": "gpurt::uses_sub_groups",
    "DOUBLES": "gpurt::uses_fp64",
    "ATOMICS_64": "gpurt::uses_atomics64",
}


def kernel_table(port: HostPort, code: DeviceCode, file_name: str) -> str:
    """A kernel that is blocked is left out, so that launching it is an error."""
    kernels = [kernel for kernel in code.kernels if not kernel.blocked]
    rows = [f"    {{{_row(port, kernel)}}},\n" for kernel in kernels if _is_named(port, kernel)]
    if not rows:
        return ""
    return (
        f"// The kernels of {file_name}, whose text the Makefile turns into the string below.\n"
        f"static const gpurt::program gpurt_program({json.dumps(file_name, ensure_ascii=False)},\n"
        f'#include "{file_name}{EMBEDDED_SUFFIX}"\n'
        f", {{\n{''.join(rows)}}});\n"
    )


def _is_named(port: HostPort, kernel: Kernel) -> bool:
    function = kernel.function
    if function.host_name and all(variable.host_name for variable in kernel.variables):
        return True
    is_here = function.place.file == port.origin
    port.draft.warn(
        function.place.start if is_here else port.first_offset,
        function.source_name,
        "host code cannot name this kernel or one of its variables, so it cannot be launched",
        "declare the types of its template arguments, and its variables, outside any function",
    )
    return False


def _row(port: HostPort, kernel: Kernel) -> str:
    function = kernel.function
    address = f"<{', '.join(function.host_parameters)}>({function.host_name})"
    cells = [f"gpurt::address_of{port.names.in_text(address)}", f'"{kernel.name}"']
    flags = {_FLAGS[each.name] for each in kernel.features if each.name in _FLAGS}
    flags.update(["gpurt::uses_dynamic_shared"] * kernel.dynamic_shared)
    if kernel.variables or flags:
        variables = (f"gpurt::variable({each.host_name})" for each in kernel.variables)
        cells.append(f"{{{', '.join(variables)}}}")
    return ", ".join([*cells, " | ".join(sorted(flags))] if flags else cells)
