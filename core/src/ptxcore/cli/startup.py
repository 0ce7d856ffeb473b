"""Makes a process that only runs one command start and end sooner.

Nothing here is used when ptxcore is a library, since it changes the whole interpreter.
"""

from __future__ import annotations

import atexit
import dataclasses
import functools
import gc
from collections.abc import Callable
from typing import Any

# More containers than any command's imports make, all of which stay alive.
_OBJECTS_PER_COLLECTION = 300_000


def hasten() -> None:
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # the system takes the memory back without a search for cycles
    defer_dataclass_methods()


def defer_dataclass_methods() -> None:
    """Compile each method of our dataclasses on first use: most never run, and they are a quarter
    of a short check. Python 3.13 compiles a class's methods together, and is left alone.
    """
    internals = vars(dataclasses)
    if "_create_fn" not in internals:
        return
    create, process = internals["_create_fn"], internals["_process_class"]

    def create_later(name: str, *parts: object, **options: Any) -> object:
        make = functools.partial(create, name, *parts, **options)
        module = (options.get("globals") or {}).get("__name__", "")
        return _Deferred(name, make) if module.startswith("ptxcore") else make()

    def process_documented(cls: type, *options: object) -> object:
        if not cls.__doc__ and cls.__module__.startswith("ptxcore"):
            cls.__doc__ = cls.__name__  # or one is made from the signature of `__init__`
        return process(cls, *options)

    internals.update(_create_fn=create_later, _process_class=process_documented)


class _Deferred:
    """Stands for a method in its class, until it is first looked up."""

    def __init__(self, name: str, make: Callable[[], Any]) -> None:
        self.__name__ = name
        self._make = make

    @functools.cached_property
    def _method(self) -> Any:
        return self._make()

    def __get__(self, instance: object, owner: type) -> Any:
        method = self._method
        for cls in owner.__mro__:
            if vars(cls).get(self.__name__) is self:
                method.__qualname__ = f"{cls.__qualname__}.{self.__name__}"
                setattr(cls, self.__name__, method)
        return method.__get__(instance, owner)

    def __call__(self, *arguments: object) -> Any:
        """`__repr__` is wrapped, and so is called without a look-up."""
        return self._method(*arguments)
