"""Bundled plugins use only what a third party may use."""

import ast
import importlib

PUBLIC_MODULES = (
    "ptxcore",
    "ptxcore.ptx",
    "ptxcore.flow",
    "ptxcore.driver",
    "ptxcore.jit",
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
