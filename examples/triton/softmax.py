"""Compile a Triton kernel ahead of time, with no GPU. Needs `pip install triton`.

This writes softmax.ptx and its launch, softmax.json, beside itself, as Triton's cache has them:

    ptxcore check softmax.ptx
    ptxcore run softmax.ptx --grid 4 --arg 'f32[4,100]=random' --arg 'f32[4,100]' --arg i32:100
"""

import json
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

HERE = Path(__file__).resolve().parent


@triton.jit  # type: ignore[untyped-decorator]
def softmax(scores: tl.tensor, out: tl.tensor, columns: tl.tensor, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    inside = column < columns
    at = tl.program_id(0) * columns + column
    row = tl.load(scores + at, inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), inside)


def main() -> None:
    signature = {"scores": "*fp32", "out": "*fp32", "columns": "i32", "width": "constexpr"}
    # Naming the target is what keeps Triton from asking a driver for it.
    compiled = triton.compile(
        ASTSource(softmax, signature, {"width": 128}), target=GPUTarget("cuda", 80, 32)
    )
    # The debug sections spell out this machine's folders, and source lines need only `.loc`.
    ptx = compiled.asm["ptx"].partition("\t.section")[0]
    ptx = ptx.replace(f"{HERE}/", "").replace(
        str(Path(triton.__file__).parent), "/site-packages/triton"
    )
    (HERE / "softmax.ptx").write_text(ptx)
    launch = {key: getattr(compiled.metadata, key) for key in ("name", "num_warps", "shared")}
    (HERE / "softmax.json").write_text(json.dumps(launch) + "\n")


if __name__ == "__main__":
    main()
