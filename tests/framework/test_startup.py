"""The short cuts of a command's own process change nothing but its speed."""

import os
import subprocess
import sys
import zipfile
from importlib import metadata

from ptxcore.entry_points import offers, own_version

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


def test_entry_points_are_those_that_the_standard_library_finds(tmp_path, monkeypatch):
    def expect(*names):
        known = metadata.entry_points(group="ptxcore")
        ours = {(each.name, each.value) for each in offers()}
        assert ours == {(each.name, each.value) for each in known}
        assert {name for name, _ in ours} >= set(names)
        assert own_version.__wrapped__() == metadata.version("ptxcore")

    def files(folder, name):
        entries = f"[other]\nx = y\n\n[ptxcore]\r\n# no = no\n {name}= os.path : join [extra]\n"
        return {f"{folder}/entry_points.txt": entries, f"{folder}/METADATA": "Name: A.b\n"}

    for folder, name in (("late/a_b-1.dist-info", "hidden"), ("early/A.b.egg-info", "plain")):
        (tmp_path / folder).mkdir(parents=True)
        for path, text in files(folder, name).items():
            (tmp_path / path).write_text(text)
        monkeypatch.syspath_prepend((tmp_path / folder).parent)
    expect("plain")
    (offer,) = (each for each in offers() if each.distribution == "A.b")
    assert offer.load() is os.path.join

    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for path, text in files("a_b-2.dist-info", "zipped").items():
            archive.writestr(path, text)
    monkeypatch.syspath_prepend(tmp_path / "all.zip")
    expect("zipped")
