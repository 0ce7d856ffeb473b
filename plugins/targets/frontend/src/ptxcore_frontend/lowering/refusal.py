"""How lowering gives up on a function."""

from __future__ import annotations

import re

from ptxcore_frontend.ir.source import Obstacle, Place

REWRITE = "rewrite the CUDA source without it and port again, or write this function by hand"
_TEXTURES = re.compile(r"'(?:cuda(?:Texture|Surface)Object_t|(?:tex|surf)(?:[123]D|Cubemap)\w*)'")


class RefusalError(Exception):
    """Something that has no exact form in the IR. The innermost code with a place sets `place`."""

    def __init__(self, construct: str, message: str = "", advice: str = REWRITE) -> None:
        super().__init__(message or f"{construct} in device code cannot be ported")
        self.construct, self.help = construct, advice
        self.place: Place | None = None

    def obstacle(self, fallback: Place) -> Obstacle:
        place = self.place or fallback
        return Obstacle(place=place, construct=self.construct, message=str(self), help=self.help)


def launch_from_device() -> RefusalError:
    return RefusalError(
        "dynamic parallelism",
        "a launch from device code cannot be ported",
        "launch that kernel from host code",
    )


def unreadable(reason: str) -> RefusalError:
    if reason.startswith("kernel launch from"):
        return launch_from_device()
    if _TEXTURES.search(reason):
        return RefusalError(
            "texture",
            "textures and surfaces cannot be ported",
            "pass a pointer, and do the clamping or filtering in the kernel",
        )
    return RefusalError(
        "device code",
        f"this device code could not be read: {reason}",
        "if a header or a macro is missing, give it with -I or -D; else port this code by hand",
    )
