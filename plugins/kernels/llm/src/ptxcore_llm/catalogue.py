"""The kernels that can be generated, and how a name finds one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial

from ptxcore import Architecture, InputError, architectures
from ptxcore_llm.builder import Builder, Generated
from ptxcore_llm.dimensions import Dimensions
from ptxcore_llm.kernels import elementwise, quants, rows
from ptxcore_llm.kernels.gemm import gemm
from ptxcore_llm.kernels.gemv import gemv

_OLDEST = "sm_75"
_Batchable = Callable[[Builder, Dimensions, int | None], None]


@dataclass(frozen=True)
class Entry:
    """A kernel. `dimensions` names the fields of Dimensions that change it or its launch."""

    name: str
    summary: str
    dimensions: tuple[str, ...]
    write: Callable[[Builder, Dimensions], None]
    aliases: tuple[str, ...] = ()

    def generate(self, dimensions: Dimensions, arch: str | None = None) -> Generated:
        """For `arch`, or else sm_75. Raises InputError for what the kernel cannot take."""
        builder = Builder(self.name.replace("-", "_"), _architecture(arch or _OLDEST))
        try:
            self.write(builder, dimensions)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        return builder.finish(self.summary)


def _with_batched(
    name: str, summary: str, dimensions: tuple[str, ...], write: _Batchable, *aliases: str
) -> tuple[Entry, Entry]:
    batched = Entry(
        f"batched-{name}",
        f"{name} for each row of a batch",
        (*dimensions, "batch"),
        lambda builder, sizes: write(builder, sizes, sizes.batch),
        tuple(f"batched-{alias}" for alias in aliases),
    )
    single = Entry(
        name, summary, dimensions, lambda builder, sizes: write(builder, sizes, None), aliases
    )
    return single, batched


def _gemv(name: str, quant: quants.Quant) -> tuple[Entry, Entry]:
    summary = f"A matrix of {quant.name} blocks times a vector"
    write = partial(gemv, quant=quant)
    return _with_batched(name, summary, ("hidden", "rows"), write, f"{name}-gemv")


def _entries() -> tuple[Entry, ...]:
    norm, rotary = ("hidden", "epsilon"), ("heads", "head_dim", "theta", "position")
    norm_summary = "Root-mean-square normalisation"
    vectorized, batched_norm = _with_batched("rmsnorm", norm_summary, norm, rows.rmsnorm)
    return (
        *_gemv("q4k", quants.Q4_K),
        *_gemv("q5k", quants.Q5_K),
        *_gemv("q6k", quants.Q6_K),
        Entry("rmsnorm", norm_summary, norm, partial(rows.rmsnorm, vectors=False)),
        replace(vectorized, name="vectorized-rmsnorm", summary="rmsnorm with 16-byte accesses"),
        batched_norm,
        Entry("softmax", "Softmax of each head's scores", ("heads", "sequence"), rows.softmax),
        Entry("argmax", "The index of the largest logit", ("vocab",), rows.argmax),
        *_with_batched("residual-add", "x + residual", ("hidden",), elementwise.residual_add),
        *_with_batched("rope", "Rotary position embedding, NeoX style", rotary, elementwise.rope),
        *_with_batched("swiglu", "silu(gate) * up", ("intermediate",), elementwise.swiglu),
        Entry("gemm", "A tiled f16 product on tensor cores", ("hidden", "rows", "batch"), gemm),
    )


ENTRIES = _entries()


def find(name: str) -> Entry:
    """The kernel with this name or alias, whatever its case, `-` and `_`."""
    wanted = _plain(name)

    def likeness(entry: Entry) -> float:
        spellings = (_plain(known) for known in (entry.name, *entry.aliases))
        return max(SequenceMatcher(None, wanted[:100], known).ratio() for known in spellings)

    for entry in ENTRIES:
        if wanted in map(_plain, (entry.name, *entry.aliases)):
            return entry
    known = ", ".join(entry.name for entry in sorted(ENTRIES, key=likeness, reverse=True))
    raise InputError(f"there is no kernel {name!r}; the kernels, nearest first: {known}")


def _plain(name: str) -> str:
    return name.casefold().replace("-", "").replace("_", "")


def _architecture(name: str) -> Architecture:
    known = architectures()
    if _OLDEST not in known:
        raise InputError("generating a kernel needs the SM tables: install the plugin ptxcore-sm")
    served = {key: arch for key, arch in known.items() if arch.number >= known[_OLDEST].number}
    if name not in served:
        raise InputError(f"kernels are generated for {', '.join(served)}; not for {name!r}")
    return served[name]
