"""The short cuts of a command's own process change nothing but its speed."""

import subprocess
import sys

DATACLASSES = """
import copy, dataclasses, pickle, sys, types
from ptxcore.cli.startup import defer_dataclass_methods

if sys.argv[1] == "deferred":
    defer_dataclass_methods()
module = sys.modules["ptxcore_made_up"] = types.ModuleType("ptxcore_made_up")
exec('''
from dataclasses import dataclass, field

@dataclass(frozen=True, slots=True, order=True)
class Point:
    x: int
    y: int = 2

class Named(Point):
    def __init__(self):
        super().__init__(7)

@dataclass(kw_only=True)
class Bag:
    items: list = field(default_factory=list)
''', vars(module))
Point, Named, Bag = module.Point, module.Named, module.Bag
print(Named(), Point(1), Point(1) == Point(1, 2), Point(1) < Point(2), hash(Point(1)))
print(pickle.loads(pickle.dumps(Point(3))), copy.copy(Bag()), dataclasses.replace(Point(1), y=5))
print(Bag().items is Bag().items, Bag.__hash__)
for wrong in (Point, lambda: Bag([]), lambda: setattr(Point(1), "x", 0)):
    try:
        wrong()
    except (TypeError, AttributeError) as error:
        print(repr(error))
"""


def test_dataclasses_with_deferred_methods_behave_as_plain_ones():
    plain, deferred = (
        subprocess.check_output([sys.executable, "-c", DATACLASSES, mode], text=True)
        for mode in ("plain", "deferred")
    )
    assert deferred == plain
    assert plain.startswith("Named(x=7, y=2) Point(x=1, y=2) True True")
    assert plain.count("Error(") == 3
