"""CUDA C++ as input: nvcc turns it into PTX that carries the source lines."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ptxcore import Input, InputReader, InputRequest, Option
from ptxcore_toolkit import tools

_OPTIONS = (
    Option(flags=("-I", "--include-path"), metavar="DIR", help="a folder of headers for .cu files"),
    Option(flags=("-D", "--define-macro"), metavar="NAME[=VALUE]", help="a macro for .cu files"),
    Option(flags=("--std",), metavar="c++NN", help="the C++ standard of .cu files"),
    Option(
        flags=("--compile-commands",),
        metavar="PATH",
        help="take each .cu file's flags from this compile_commands.json, or this folder's",
    ),
    tools.TIMEOUT,
)
_TARGET = re.compile(rb"^\.target (\w+)", re.MULTILINE)


def _read(request: InputRequest) -> Iterator[Input]:
    from ptxcore import CompileCommand
    from ptxcore_toolkit import database, nvcc
    from ptxcore_toolkit.flags import Flags

    source, options = Path(request.path).absolute(), request.options
    locations = options.get("--compile-commands")
    flags = database.flags_for(source, locations[-1]) if locations else Flags()
    # The user's own flags win: the first folder is searched first, and the last macro stands.
    own = [("-I", str(Path(each).absolute())) for each in options.get("--include-path", ())]
    macros = [("-D", each) for each in options.get("--define-macro", ())]
    flags.preprocessor = [*own, *flags.preprocessor, *macros]
    standards = [f"-std={each}" for each in options.get("--std", ())]
    flags.take(CompileCommand(directory=Path.cwd(), arguments=standards))

    for arch in [request.arch] if request.arch else dict.fromkeys(flags.archs) or [None]:
        ptx, files = nvcc.compile_to_ptx(source, flags, arch, tools.timeout_of(options))
        # A new header in one of these folders could hide one that was read.
        folders = {str(Path(file).parent) for file in files}
        folders |= {*flags.include_folders, *tools.package_folders()}
        target = _TARGET.search(ptx)
        yield Input(
            name=f"{request.path}[{os.fsdecode(target[1]) if target else 'ptx'}]",
            ptx=ptx,
            depends_on=[*files, *flags.files_read, *folders],
        )


READER = InputReader(
    name="cuda-source",
    claims=lambda request: request.path.lower().endswith((".cu", ".cuh")),
    read=_read,
    options=_OPTIONS,
)
