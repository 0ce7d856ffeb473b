"""Reads the part of `analyze --json` that `diff` compares. Every version must stay readable."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Literal

import pydantic

from ptxcore import InputError

MOST_BYTES = 2**30
_NEWEST = 1

_Count = Annotated[int, pydantic.Field(ge=0, lt=2**128)]
_Ratio = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]


class Registers(pydantic.BaseModel):
    physical: _Count
    estimate: _Count
    source: Literal["ptxas", "estimate"]
    spill_store_bytes: _Count | None
    spill_load_bytes: _Count | None
    stack_bytes: _Count | None


class Occupancy(pydantic.BaseModel):
    threads: _Count
    fraction: _Ratio


class Access(pydantic.BaseModel):
    requests: _Count
    sectors_per_request: _Ratio | None
    coalescing: _Ratio | None
    conflict_degree: _Ratio | None


class Traffic(pydantic.BaseModel):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    guessed: frozenset[str]
    totals: str
    warp_instructions: _Count
    global_bytes: _Count | None
    accesses: list[Access]


class Figures(pydantic.BaseModel):
    arch: str | None
    registers: Registers
    shared_bytes: _Count
    occupancy: Occupancy | None
    traffic: Traffic | None


class Waste(pydantic.BaseModel):
    rule: str


class Kernel(pydantic.BaseModel):
    path: str
    name: str
    figures: Figures | None
    waste: list[Waste]
    bugs: _Count


class _Analysis(pydantic.BaseModel):
    kernels: list[Kernel]


def read(path: str) -> list[Kernel]:
    try:
        with Path(path).open("rb") as stream:
            too_large = Path(path).stat().st_size > MOST_BYTES
            data = b"" if too_large else stream.read(MOST_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if too_large:
        raise InputError(f"{path}: larger than the limit of {MOST_BYTES // 2**20} MiB")
    return kernels_of(data, path)


def kernels_of(data: str | bytes, path: str) -> list[Kernel]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    analysis = document.get("analysis") if isinstance(document, dict) else None
    if not isinstance(analysis, dict):
        raise InputError(f"{path}: this is not a report of `ptxcore analyze --json`")
    if analysis.get("schema") != _NEWEST:
        raise InputError(
            f"{path}: the report has the format {analysis.get('schema')!r},"
            f" but this release reads only the number {_NEWEST}"
        )
    if document.get("failures"):  # the kernels that it lacks would pass for added or removed
        raise InputError(f"{path}: the analysis was incomplete, so it cannot be compared")
    try:
        return _Analysis.model_validate(analysis).kernels
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: analysis.{key}: {first['msg']}") from error
