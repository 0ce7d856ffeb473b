"""The sizes and constants for which a kernel is generated."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Dimensions:
    """The defaults are Qwen2.5-7B's. `rows` is for GEMV and GEMM, and None means the model's."""

    hidden: int = 3584
    intermediate: int = 18944
    heads: int = 28
    head_dim: int = 128
    theta: float = 1_000_000.0
    epsilon: float = 1e-6
    vocab: int = 152_064
    batch: int = 4
    rows: int | None = None
    position: int = 1
    sequence: int = 2048
