"""Whether memory or arithmetic bounds a launch on a device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptxcore import KnownDevice
    from ptxcore_performance.traffic_results import Traffic

_GIGA = 1e9
# A kernel that reads its bytes this often is likely to read them more often in a larger launch.
_MUCH_REUSE = 4


@dataclass(frozen=True, kw_only=True)
class Roofline:
    """`intensity` is FLOPs for each byte that threads ask of global memory, and
    `cached_intensity` for each distinct byte, as with a perfect cache.

    `bound` is `memory`, `compute`, `cache-dependent` (the two lie on either side of the ridge) or
    None. `reason` says why there is none, or how far it holds. `peak_gflops` is for the kernel's
    own blend of precisions, and `attainable_gflops` is the roof at `intensity`.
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


def roofline_of(traffic: Traffic, device: KnownDevice | None) -> Roofline:
    flops = None if traffic.flops is None else sum(traffic.flops.values())
    intensity, cached = (
        flops / size if flops is not None and size else None
        for size in (traffic.global_bytes, traffic.unique_bytes)
    )
    name = device.name if device else None
    found = Roofline(device=name, intensity=intensity, cached_intensity=cached)
    if device is None:
        return replace(found, reason="no device was named")
    bandwidth = device.memory_bytes_per_second
    found = replace(found, bandwidth_gb_per_s=bandwidth / _GIGA)
    if traffic.flops is None or flops is None:
        return replace(found, reason="the FLOPs are unknown")
    if not flops:
        return replace(found, reason="it does no floating-point arithmetic")
    rates = device.flops_per_second
    if missing := sorted(traffic.flops.keys() - rates.keys()):
        return replace(found, reason=f"no {' or '.join(missing)} peak is known for this device")
    # Different units work at the same time, so at best the busiest one sets the pace.
    peak = flops / max(number / rates[precision] for precision, number in traffic.flops.items())
    ridge = peak / bandwidth
    found = replace(found, peak_gflops=peak / _GIGA, ridge_intensity=ridge)
    if traffic.global_bytes is None:
        return replace(found, reason="the bytes are unknown")
    attainable = peak if intensity is None else min(peak, intensity * bandwidth)
    bound, reason = _bound(traffic, intensity, cached, ridge)
    if bound and traffic.cut_loops:
        reason = "for the trips that were counted"
    return replace(found, bound=bound, reason=reason, attainable_gflops=attainable / _GIGA)


def _bound(
    traffic: Traffic, intensity: float | None, cached: float | None, ridge: float
) -> tuple[str | None, str | None]:
    if intensity is None or intensity >= ridge:
        return "compute", None
    if cached is None:
        return None, "memory, unless the cache helps; how often bytes are used again is unknown"
    if cached >= ridge:
        return "cache-dependent", None
    partial = traffic.cut_loops or {"grid", "arguments"} & set(traffic.guessed)
    if partial and cached > _MUCH_REUSE * intensity:
        return None, "bytes are used many times, so it depends on the size of the real launch"
    return "memory", None
