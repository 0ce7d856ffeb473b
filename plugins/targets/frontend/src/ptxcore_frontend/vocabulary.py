"""Sorts the names of the CUDA language, runtime and driver into kinds of node."""

from __future__ import annotations

import re

from ptxcore_frontend.nodes import Kind

_PATTERNS: dict[Kind, str] = {
    "qualifier": r"""__(global|device|host|forceinline|noinline|inline_hint|restrict|shared|constant
        |managed|grid_constant|launch_bounds|maxnreg|cluster_dims|align)__ | texture | surface""",
    "builtin": r"""threadIdx | blockIdx | blockDim | gridDim | warpSize | __activemask
        | __syncthreads(_count|_and|_or)? | __syncwarp | __threadfence(_block|_system)?
        | __(lane|warp)_?id | __(shfl(_up|_down|_xor)?|ballot|any|all)(_sync)?
        | __(uni|match_any|match_all|reduce_(add|min|max|and|or|xor))_sync""",
    "atomic": r"atomic(Add|Sub|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor)(_block|_system)?",
    "api": r"cuda[A-Z]\w* | cu[A-Z]\w* | CU[a-z]\w* | CU_\w+ | CUDA_(SUCCESS|ERROR_\w+) | dim3",
}
_NAME = re.compile("|".join(f"(?P<{kind}>{text})" for kind, text in _PATTERNS.items()), re.VERBOSE)
_KINDS: dict[str | None, Kind] = {kind: kind for kind in _PATTERNS}


def kind_of(name: str) -> Kind | None:
    match = _NAME.fullmatch(name)
    return _KINDS[match.lastgroup] if match else None
