"""A port's Makefile: `app` for one `main`, a program each for several, a library for none."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ptxcore import PtxcoreError
from ptxcore.porting import OutputFile, PortedFile

# hipcc hands its arguments to a shell, which would run what these quote or expand.
_UNSAFE = re.compile(r"[^\w ./+,@\x80-\U0010ffff-]")
EMBEDDED_SUFFIX = ".inc"
_AS_LITERAL = r"""sed 's/ *\([0-7][0-7]*\) */\\\1/g; s/.*/"&"/'"""


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """`settings` are the Makefile's first lines, and `driver` compiles C++ and links.

    `embedded` gives the files that a source includes as one string literal. That is written beside
    the last of them, with EMBEDDED_SUFFIX added to its name.

    Every product holds the static library `archive`, which `rules` build. `clean` also removes the
    files and folders in `leftovers`.
    """

    compiler: str
    settings: str
    driver: str
    c_compiler: str = "$(CC)"
    sources: tuple[str, ...] = (".c", ".cc", ".cpp", ".cxx", ".c++")
    embedded: Callable[[PortedFile], Sequence[str]] = lambda _: ()
    archive: str = ""
    copy_archive: str = "cp"
    rules: str = ""
    leftovers: str = ""


def makefile(files: Sequence[PortedFile], toolchain: Toolchain) -> OutputFile:
    """A file's first output is what is compiled, and its summary has `has_main`."""
    text = _Writer(toolchain).text(files)
    return OutputFile(path="Makefile", content=text.encode(errors="surrogateescape"))


@dataclass(frozen=True)
class _Writer:
    tools: Toolchain

    def text(self, files: Sequence[PortedFile]) -> str:
        sources = [f for f in files if f.outputs[0].endswith(self.tools.sources) and not f.included]
        objects = {file.path: f"{self._stem(file.outputs[0])}.o" for file in sources}
        embedded = [_literal(paths) for paths in map(self.tools.embedded, sources) if paths]
        products = self._products(sources, objects, files)
        headers = [self._target(file.outputs[0]) for file in files if file.path not in objects]
        clean = f"clean:\n\t$(RM) {' '.join([*products, *objects.values(), *embedded])}"
        rules = [
            self.tools.settings.rstrip(),
            f".SUFFIXES:\n.PHONY: all clean\nHEADERS = {' '.join(headers)}",
            f"all: {' '.join(products)}",
            *(f"{name}: {rule}" for name, rule in products.items()),
            *(self._compile_rule(file, objects[file.path]) for file in sources),
            self.tools.rules.rstrip(),
            f"{clean}\n\t$(RM) -r {self.tools.leftovers}" if self.tools.leftovers else clean,
        ]
        return "\n\n".join(filter(None, rules)) + "\n"

    def _products(
        self, sources: Sequence[PortedFile], objects: dict[str, str], files: Sequence[PortedFile]
    ) -> dict[str, str]:
        mains = [file for file in sources if file.summary.has_main]
        link = f"\t{self.tools.driver} $(LDFLAGS) $^ $(LDLIBS) -o $@"
        archives = [self.tools.archive] if self.tools.archive else []
        everything = " ".join([*objects.values(), *archives])
        if not mains and archives:
            merge = f"{self.tools.copy_archive} {archives[0]} $@\n\t$(AR) qs $@ $(filter %.o,$^)"
            return {"libapp.a": f"{everything}\n\t{merge}"}
        if not mains:
            return {"libapp.a": f"{everything}\n\t$(RM) $@\n\t$(AR) rcs $@ $^"}
        if len(mains) == 1:
            if any(file.path.startswith("app/") for file in files):  # a folder has that name
                return {"bin/app": f"{everything}\n\t@mkdir -p $(@D)\n{link}"}
            return {"app": f"{everything}\n{link}"}
        products: dict[str, str] = {}
        helpers = _helpers(sources, mains)
        for main in mains:
            name = self._stem(posixpath.splitext(main.path)[0])
            name = self._stem(main.path) if f"bin/{name}" in products else name
            own = (objects[path] for path in (main.path, *helpers[main.path]))
            inputs = " ".join([*own, *archives])
            products[f"bin/{name}"] = f"{inputs}\n\t@mkdir -p $(@D)\n{link}"
        return products

    def _compile_rule(self, file: PortedFile, target: str) -> str:
        source = file.outputs[0]
        words = [f"-I{self._checked(folder)}" for folder in file.include_dirs]
        words += [f"-D{define}" for define in file.defines]
        if unsafe := next((word for word in words if re.search(r"[\r\n`$]", word)), None):
            raise PtxcoreError(f"{self.tools.compiler} cannot be given the flag {unsafe!r}")
        command = f"{self.tools.driver} $(CXXFLAGS)"
        if source.endswith(".c"):
            command = f"{self.tools.c_compiler} $(CFLAGS)"
        inputs, steps = [self._target(source)], ["@mkdir -p $(@D)"]
        if embedded := self.tools.embedded(file):
            inputs += map(self._target, embedded)
            texts = shlex.join(f"./{path}" for path in embedded)
            steps.append(f"od -An -v -to1 {texts} | {_AS_LITERAL} > {_literal(embedded)}")
        steps.append(f"{command} $(CPPFLAGS) {shlex.join([*words, '-c', f'./{source}'])} -o $@")
        return "\n\t".join([f"{target}: {' '.join(inputs)} $(HEADERS)", *steps])

    def _checked(self, path: str) -> str:
        if found := _UNSAFE.search(path):
            tools = f"make and {self.tools.compiler}"
            raise PtxcoreError(f"{tools} cannot take the {found[0]!r} in {path!r}; rename it")
        return path

    def _target(self, path: str) -> str:
        return self._checked(path).replace(" ", "\\ ")

    def _stem(self, path: str) -> str:
        """A name for what is built from `path`, which needs no quoting."""
        return re.sub("^[-@]", r"_\g<0>", self._checked(path)).replace(" ", "_20")


def _literal(embedded: Sequence[str]) -> str:
    return shlex.quote(f"./{embedded[-1]}{EMBEDDED_SUFFIX}")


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
