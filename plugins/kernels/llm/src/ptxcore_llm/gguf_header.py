"""Reads the header of a GGUF file with the `gguf` package, and never its tensors."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from gguf import GGUFEndian, GGUFReader, GGUFValueType, ReaderField

from ptxcore import InputError

_MOST_HEADER_BYTES = 256 * 2**20
_MOST_ENTRIES = 2**15
_MOST_STRINGS = 2**22
# An array with one number for each layer is shorter, and one for each token is longer.
_LONGEST_READ_ARRAY = 1024
_ARRAY_PREFIX_BYTES = 12
_LENGTH_PART = 4  # after the key's length, the key, the type and the type of the elements


class Header:
    """Its methods give None for an absent key, and raise InputError for a damaged file."""

    def __init__(self, path: str) -> None:
        self._path = path
        with self._reported():
            self._reader = _HeaderReader(path)
        self.tensor_names = self._reader.tensor_names

    def value(self, key: str) -> object:
        if not (field := self._reader.get_field(key)):
            return None
        if field.types == [GGUFValueType.FLOAT32]:
            return float(str(field.parts[-1][0]))  # 1e-06, not 9.999999974752427e-07
        with self._reported():
            return field.contents()

    def length(self, key: str) -> int | None:
        field = self._reader.get_field(key)
        is_array = field and field.types[0] == GGUFValueType.ARRAY
        return int(field.parts[_LENGTH_PART][0]) if field and is_array else None

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, struct.error) as error:
            problem = "the file ends within its GGUF header, so it is truncated or damaged"
            raise InputError(f"{self._path}: {problem}") from error
        except (ValueError, KeyError, IndexError, OverflowError, RecursionError) as error:
            raise InputError(f"{self._path}: the GGUF header cannot be read: {error}") from error


class _HeaderReader(GGUFReader):
    """The package's reader has no mode for a header alone, so this overrides its steps.

    As it comes, it takes seconds over a vocabulary, trusts every length, and fails on a tensor
    whose type is newer than itself.
    """

    tensor_names: frozenset[str] = frozenset()

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        self._require(offset + np.dtype(dtype).itemsize * int(count))
        return super()._get(offset, dtype, count, override_order)

    def _require(self, end: int) -> None:
        if end > len(self.data):
            raise EOFError
        if end > _MOST_HEADER_BYTES:
            raise ValueError(f"it claims more than {_MOST_HEADER_BYTES // 2**20} MiB")

    def _build_fields(self, offs: int, count: int) -> int:
        return super()._build_fields(offs, _at_most(count, _MOST_ENTRIES, "keys"))

    def _build_tensor_info(self, offs: int, count: int) -> tuple[int, list[ReaderField]]:
        return super()._build_tensor_info(offs, _at_most(count, _MOST_ENTRIES, "tensors"))

    def _build_tensors(self, start_offs: int, fields: list[ReaderField]) -> None:
        self.tensor_names = frozenset(field.name for field in fields)

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        parts = [self._get(orig_offs, np.uint32), self._get(orig_offs + 4, np.uint64)]
        kind, count = GGUFValueType(int(parts[0][0])), int(parts[1][0])
        start = orig_offs + _ARRAY_PREFIX_BYTES
        if kind == GGUFValueType.STRING:
            end = self._after_strings(start, _at_most(count, _MOST_STRINGS, "strings"))
        elif count <= _LONGEST_READ_ARRAY or kind == GGUFValueType.ARRAY:
            _at_most(count, _LONGEST_READ_ARRAY, "arrays in an array")
            return super()._get_field_parts(orig_offs, raw_type)
        else:
            end = start + count * np.dtype(self.gguf_scalar_to_np[kind]).itemsize
        self._require(end)
        return end - orig_offs, parts, [], [GGUFValueType.ARRAY, kind]

    def _after_strings(self, offset: int, count: int) -> int:
        length_at = struct.Struct(">Q" if self.endianess == GGUFEndian.BIG else "<Q").unpack_from
        data = self.data.data
        for _ in range(count):
            offset += 8 + length_at(data, offset)[0]
        return offset


def _at_most(count: int, most: int, noun: str) -> int:
    if count > most:
        raise ValueError(f"it claims {count:,} {noun}, and the limit is {most:,}")
    return count
