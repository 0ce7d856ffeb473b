"""Builds the root distribution out of the core and every plugin.

A root that merely depended on them would send installers to a package index for them. So their
code goes into its wheel, and their metadata is merged into its own.
"""

from __future__ import annotations

import shutil
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

Table = dict[str, Any]

# Plugins go in a folder of their own, so one that is also installed alone shares no files.
BUNDLE = "ptxcore_bundled"


class MergeMetadata(MetadataHookInterface):
    """Gives the root the entry points, dependencies and extras of its members."""

    def update(self, metadata: Table) -> None:
        projects = [
            tomllib.loads((member / "pyproject.toml").read_text(encoding="utf-8"))["project"]
            for member in members(Path(self.root))
        ]
        by_name: dict[str, Table] = {canonicalize_name(p["name"]): p for p in projects}
        dependencies: set[str] = set()
        scripts: dict[str, str] = {}
        entry_points: dict[str, dict[str, str]] = {}
        extras: dict[str, set[str]] = {"all": set()}
        for project in projects:
            dependencies.update(outside_requirements(project.get("dependencies", ()), by_name))
            add_entry_points(scripts, project.get("scripts", {}), project["name"])
            for group, entries in project.get("entry-points", {}).items():
                add_entry_points(entry_points.setdefault(group, {}), entries, project["name"])
            for extra, requirements in project.get("optional-dependencies", {}).items():
                extras.setdefault(extra, set()).update(outside_requirements(requirements, by_name))
                extras["all"] |= extras[extra]

        core = projects[0]
        metadata["version"] = core["version"]
        metadata["requires-python"] = core["requires-python"]
        metadata["dependencies"] = sorted(dependencies)
        metadata["optional-dependencies"] = {name: sorted(each) for name, each in extras.items()}
        metadata["scripts"] = scripts
        metadata["entry-points"] = entry_points


class BundleMembers(BuildHookInterface[Any]):
    """Puts the members' packages into the wheel, or on the path of an editable install."""

    def initialize(self, version: str, build_data: Table) -> None:
        core, *plugins = (member / "src" for member in members(Path(self.root)))
        included = build_data["force_include"]
        if version == "editable":
            import_path = [str(source) for source in (core, *plugins)]
        else:
            import_path = [BUNDLE]
            included[str(core / "ptxcore")] = "ptxcore"
            for source in plugins:
                for package in sorted(marker.parent for marker in source.glob("*/__init__.py")):
                    included[str(package)] = f"{BUNDLE}/{package.name}"

        self.scratch = Path(tempfile.mkdtemp())
        path_file = self.scratch / f"{BUNDLE}.pth"
        path_file.write_text("".join(f"{entry}\n" for entry in import_path), encoding="utf-8")
        included[str(path_file)] = path_file.name

    def finalize(self, version: str, build_data: Table, artifact_path: str) -> None:
        shutil.rmtree(self.scratch)


def members(root: Path) -> list[Path]:
    """The folder of the core, then that of each plugin."""
    plugins = sorted(root.glob("plugins/*/*/pyproject.toml"))
    return [root / "core", *(project.parent for project in plugins)]


def outside_requirements(requirements: Iterable[str], projects: dict[str, Table]) -> Iterator[str]:
    """The requirements, with each member replaced by the extras asked of it."""
    for text in requirements:
        requirement = Requirement(text)
        member = projects.get(canonicalize_name(requirement.name))
        if member is None:
            yield text
            continue
        for extra in requirement.extras:
            yield from outside_requirements(member["optional-dependencies"][extra], projects)


def add_entry_points(merged: dict[str, str], entries: dict[str, str], member: str) -> None:
    if repeated := sorted(merged.keys() & entries.keys()):
        raise ValueError(f"{member} repeats another member's entry point: {', '.join(repeated)}")
    merged.update(entries)
