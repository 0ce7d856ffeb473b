"""Reading and writing ptxcore's own files: reports, baselines, settings and the cache."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ptxcore.errors import PtxcoreError

_Shape = TypeVar("_Shape")


def read_own(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PtxcoreError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise PtxcoreError(f"{path}: this is not UTF-8 text; save it as UTF-8") from error


def validated(shape: type[_Shape], document: str, path: Path, within: str = "") -> _Shape:
    """Read a JSON document into a dataclass, or name each value that does not fit."""
    import pydantic

    try:
        return pydantic.TypeAdapter(shape).validate_json(document, strict=True)
    except pydantic.ValidationError as error:
        problems = []
        for problem in error.errors()[:5]:
            parts = (*within.split(), *problem["loc"])
            key = ".".join(str(part).replace("_", "-") for part in parts)
            unknown = problem["type"] in ("unexpected_keyword_argument", "extra_forbidden")
            message = "unknown key" if unknown else problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
        raise PtxcoreError(f"{path}: {'; '.join(problems)}") from error


def write_whole(path: Path, text: str) -> None:
    write_atomically(path, [text.encode()])


def write_atomically(path: Path, pieces: Iterable[bytes]) -> None:
    """Replace a file in one step, so that no reader, crash or full disk ever sees half of it.

    It makes the folders, follows a link and keeps the permissions. Raises PtxcoreError.
    """
    try:
        _replace(path, pieces)
    except OSError as error:
        raise PtxcoreError(f"cannot write {path}: {error.strerror}") from error


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe must stay what it is
        path.write_bytes(b"".join(pieces))
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".ptxcore-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.writelines(pieces)
        with contextlib.suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
