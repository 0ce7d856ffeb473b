"""Whether memory or arithmetic bounds a launch on a device."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Roofline:
    """`intensity` is FLOPs for each byte that threads ask of global memory, and
    `cached_intensity` for each distinct byte, as with a perfect cache.

    `bound` is `memory`, `compute`, `cache-dependent` (the two lie on either side of the ridge) or
    None, for which `reason` says why. `peak_gflops` is for the kernel's own blend of precisions.
    """

    device: str | None
    intensity: float | None
    cached_intensity: float | None
    bound: str | None = None
    reason: str | None = None
    peak_gflops: float | None = None
    bandwidth_gb_per_s: float | None = None
    ridge_intensity: float | None = None
    attainable_gflops: float | None = None
