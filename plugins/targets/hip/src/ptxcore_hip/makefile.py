"""The port's Makefile: `app` for one `main`, a program each for several, a library for none."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ptxcore import PtxcoreError
from ptxcore.porting import OutputFile, PortedFile
from ptxcore_hip.mappings import SUPPORT_HEADER

_SOURCES = (".hip", ".c", ".cc", ".cpp", ".cxx")
_HEAD = """\
# Written by ptxcore. Choose the GPU with `make ARCH=gfx1100`.
HIPCC ?= hipcc
ARCH ?= gfx90a
CXXFLAGS ?= -O2 -std=c++17
export HIP_PLATFORM ?= amd
HIP = $(HIPCC) --offload-arch=$(ARCH){flags}
LDLIBS +={libraries}

.SUFFIXES:
.PHONY: all clean
"""
# hipcc hands its arguments to a shell, which would run what these quote or expand.
_UNSAFE = re.compile(r"[^\w ./+,@\x80-\U0010ffff-]")


def support_files(files: Sequence[PortedFile]) -> Iterator[OutputFile]:
    if any(file.summary.needs_support for file in files):
        yield OutputFile(path=SUPPORT_HEADER.name, content=SUPPORT_HEADER.read_bytes())
    yield OutputFile(path="Makefile", content=_makefile(files).encode(errors="surrogateescape"))


def _makefile(files: Sequence[PortedFile]) -> str:
    sources = [f for f in files if f.outputs[0].endswith(_SOURCES) and not f.included]
    objects = {file.path: f"{_stem(file.outputs[0])}.o" for file in sources}
    mains = [file for file in sources if file.summary.has_main]
    shared = " ".join(objects[file.path] for file in sources if not file.summary.has_main)
    libraries = sorted({name for file in files for name in file.summary.libraries})
    relocatable = len(sources) > 1 and any(file.summary.shares_device_code for file in files)
    link = "\t$(HIP) $(LDFLAGS) $^ $(LDLIBS) -o $@"
    if len(mains) == 1:
        products = {"app": f"{' '.join(objects.values())}\n{link}"}
    elif mains:
        products = {}
        helpers = _helpers(sources, mains)
        for main in mains:
            name = _stem(posixpath.splitext(main.path)[0])
            beside = [objects[path] for path in helpers[main.path]]
            name = _stem(main.path) if f"bin/{name}" in products else name
            inputs = " ".join([objects[main.path], *beside])
            products[f"bin/{name}"] = f"{inputs}\n\t@mkdir -p $(@D)\n{link}"
    else:
        products = {"libapp.a": f"{shared}\n\t$(RM) $@\n\t$(AR) rcs $@ $^"}
    head = _HEAD.format(
        flags=" -fgpu-rdc" if relocatable else "",
        libraries="".join(f" -l{name}" for name in libraries),
    )
    headers = [_target(file.outputs[0]) for file in files if file.path not in objects]
    rules = [
        f"{head}HEADERS = {' '.join(headers)}",
        f"all: {' '.join(products)}",
        *(f"{name}: {rule}" for name, rule in products.items()),
        *(_compile_rule(file, objects[file.path]) for file in sources),
        f"clean:\n\t$(RM) {' '.join([*products, *objects.values()])}",
    ]
    return "\n\n".join(rules) + "\n"


def _helpers(sources: Sequence[PortedFile], mains: Sequence[PortedFile]) -> dict[str, list[str]]:
    """By program. A source belongs to the programs that share the most folders with it."""
    under: dict[PurePosixPath, list[str]] = {}
    for main in mains:
        for folder in PurePosixPath(main.path).parents:
            under.setdefault(folder, []).append(main.path)
    helpers: dict[str, list[str]] = {main.path: [] for main in mains}
    for file in sources:
        if not file.summary.has_main:
            for program in next(under[f] for f in PurePosixPath(file.path).parents if f in under):
                helpers[program].append(file.path)
    return helpers


def _compile_rule(file: PortedFile, target: str) -> str:
    source = file.outputs[0]
    words = [f"-I{_checked(folder)}" for folder in file.include_dirs]
    words += [f"-D{define}" for define in file.defines]
    if unsafe := next((word for word in words if re.search(r"[\r\n`$]", word)), None):
        raise PtxcoreError(f"hipcc cannot be given the flag {unsafe!r}")
    command = "$(HIP) $(CXXFLAGS)"
    if source.endswith(".c"):
        command = "$(CC) -D__HIP_PLATFORM_AMD__ $(CFLAGS)"
    arguments = shlex.join([*words, "-c", f"./{source}"])
    recipe = f"\t@mkdir -p $(@D)\n\t{command} $(CPPFLAGS) {arguments} -o $@"
    return f"{target}: {_target(source)} $(HEADERS)\n{recipe}"


def _checked(path: str) -> str:
    if found := _UNSAFE.search(path):
        raise PtxcoreError(f"make and hipcc cannot take the {found[0]!r} in {path!r}; rename it")
    return path


def _target(path: str) -> str:
    return _checked(path).replace(" ", "\\ ")


def _stem(path: str) -> str:
    """A name for what is built from `path`, which needs no quoting."""
    return re.sub("^[-@]", r"_\g<0>", _checked(path)).replace(" ", "_20")
