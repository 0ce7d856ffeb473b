"""Kernels of language models, generated at a model's dimensions."""

from collections.abc import Iterable

from ptxcore import Input, KernelGenerator, KernelRequest, NamedKernel, Option, hookimpl

__all__: list[str] = []


@hookimpl
def ptxcore_inputs() -> Iterable[KernelGenerator]:
    """Give the kernels that `--kernel` names."""
    options = [
        Option(flags=["--dim"], metavar="NAME=VALUE", help="a dimension of a generated kernel"),
        Option(
            flags=["--model"],
            metavar="PATH",
            help="take the dimensions from a config.json, its folder, or a GGUF file",
        ),
    ]
    return [KernelGenerator(name="llm", kernels=_kernels, generate=_generate, options=options)]


def _kernels() -> Iterable[NamedKernel]:
    from ptxcore_llm.catalogue import ENTRIES

    return [
        NamedKernel(name=e.name, summary=e.summary, aliases=e.aliases, dimensions=e.dimensions)
        for e in ENTRIES
    ]


def _generate(request: KernelRequest) -> Iterable[Input]:
    from ptxcore_llm.inputs import inputs_for

    return inputs_for(request)
