"""The port's Cargo crate: a module for each unit with device code, and the runtime as `gpu`.

Its files may share `src` with the project's own, as a port carries no `.rs` file.
"""

from __future__ import annotations

import re
import subprocess
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from ptxcore.porting import OutputFile

_RUNTIME = Path(__file__).with_name("runtime")
_TEMPLATE = Path(__file__).with_name("template")
# Names that mean something to Cargo, or that a module would hide.
_TAKEN = frozenset({"alloc", "core", "gpu", "lib", "main", "mod", "std"})
_ROOT = """\
//! The device code of a CUDA project. `make` builds it for the CPU, and `make ptx` for a GPU.
#![cfg_attr(
    target_arch = "nvptx64",
    no_std,
    feature(abi_ptx, asm_experimental_arch)
)]

"""


def module_names(paths: Iterable[str]) -> dict[str, str]:
    """By path, in order. Units whose files have one name are told apart by their folders."""
    short = {path: _identifier(PurePosixPath(path).stem) for path in sorted(paths)}
    claims = Counter(short.values())
    names: dict[str, str] = {}
    used: set[str] = set()
    for path, name in short.items():
        stem = name if claims[name] == 1 else _identifier(path.rpartition(".")[0])
        names[path], number = stem, 1
        while names[path] in used or (names[path] != name and names[path] in claims):
            number += 1
            names[path] = f"{stem}_{number}"
        used.add(names[path])
    return names


def _identifier(text: str) -> str:
    from ptxcore_rust.device.spelling import identifier

    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", plain).lower()))
    if not name[:1].isalpha():
        return f"unit_{name}".rstrip("_")
    return f"{name}_cu" if name in _TAKEN or identifier(name) != name else name


def module_path(name: str) -> str:
    return f"src/{name}.rs"


def crate_files(module_paths: Iterable[str]) -> Iterator[OutputFile]:
    """All but the units' modules."""
    names = sorted(["gpu", *(PurePosixPath(path).stem for path in module_paths)])
    root = _ROOT + "".join(f"pub mod {name};\n" for name in names)
    yield OutputFile(path="src/lib.rs", content=root.encode())
    for file in (*sorted(_TEMPLATE.glob("*.toml")), _RUNTIME / "ptx.mk", _RUNTIME / "ptx.sh"):
        yield OutputFile(path=file.name, content=file.read_bytes())
    for file in sorted(_RUNTIME.glob("gpu/**/*.rs")):
        path = f"src/{file.relative_to(_RUNTIME).as_posix()}"
        yield OutputFile(path=path, content=file.read_bytes())


def rustfmt(content: bytes) -> bytes | None:
    """None if rustfmt is missing or fails."""
    try:
        # rustfmt and rustup take their settings from the working folder.
        done = subprocess.run(
            ["rustfmt"], cwd=_TEMPLATE, input=content, capture_output=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout
