"""Bundled plugins use only what a third party may use."""

import ast
import importlib
import re

PUBLIC_MODULES = (
    "ptxcore",
    "ptxcore.ptx",
    "ptxcore.flow",
    "ptxcore.driver",
    "ptxcore.jit",
    "ptxcore.porting",
    "ptxcore.testing",
    "ptxcore.trace",
)


def test_plugins_import_only_public_names(repository):
    public = {
        f"{module}.{name}"
        for module in PUBLIC_MODULES
        for name in importlib.import_module(module).__all__
    }
    imported = set()
    for path in repository.glob("plugins/*/*/src/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imported |= {prefix + alias.name for alias in node.names}
    from_core = {name for name in imported if name.startswith("ptxcore.")}
    assert "ptxcore.Rule" in from_core
    assert not from_core - public - set(PUBLIC_MODULES)


def test_only_porting_targets_import_another_plugin(repository):
    for path in repository.glob("plugins/*/*/src/**/*.py"):
        _, kind, _, _, own, *_ = path.relative_to(repository).parts
        text = path.read_text(encoding="utf-8")
        imported = set(re.findall(r"^ *(?:from|import) (ptxcore_\w+)", text, re.MULTILINE))
        assert imported <= {own, "ptxcore_frontend" if kind == "targets" else own}, path
