"""Check CUDA kernels with no GPU: the Python API, and what a plugin needs to give a rule."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxcore.lazy import lazy_names

if TYPE_CHECKING:
    from ptxcore.api import architectures, check, check_text, parse_file
    from ptxcore.architecture import Architecture
    from ptxcore.checking.files import locked, write_atomically
    from ptxcore.checking.names import demangled
    from ptxcore.cli.checker import Checker
    from ptxcore.cli.input_options import generated_input
    from ptxcore.cli.listing import print_table
    from ptxcore.commands import Command, Meter, SettingsTable
    from ptxcore.compile_commands import CompileCommand
    from ptxcore.context import Context
    from ptxcore.errors import InputError, PtxcoreError
    from ptxcore.hardware import (
        Assembler,
        AssemblyRequest,
        KnownDevice,
        compiled_resources,
        known_devices,
    )
    from ptxcore.hookspecs import hookimpl
    from ptxcore.inputs import (
        Input,
        InputReader,
        InputRequest,
        KernelGenerator,
        KernelRequest,
        KnownLaunch,
        NamedKernel,
        Option,
    )
    from ptxcore.output.terminal import printable
    from ptxcore.ptx import parse
    from ptxcore.report import (
        Failure,
        FileReport,
        KernelReport,
        Location,
        Report,
        ReportedFinding,
        ReportedNote,
        ReportedWitness,
        SkippedRule,
    )
    from ptxcore.rules import Finding, Note, Rule, Severity, Witness

__all__ = [
    "Architecture",
    "Assembler",
    "AssemblyRequest",
    "Checker",
    "Command",
    "CompileCommand",
    "Context",
    "Failure",
    "FileReport",
    "Finding",
    "Input",
    "InputError",
    "InputReader",
    "InputRequest",
    "KernelGenerator",
    "KernelReport",
    "KernelRequest",
    "KnownDevice",
    "KnownLaunch",
    "Location",
    "Meter",
    "NamedKernel",
    "Note",
    "Option",
    "PtxcoreError",
    "Report",
    "ReportedFinding",
    "ReportedNote",
    "ReportedWitness",
    "Rule",
    "SettingsTable",
    "Severity",
    "SkippedRule",
    "Witness",
    "architectures",
    "check",
    "check_text",
    "compiled_resources",
    "demangled",
    "generated_input",
    "hookimpl",
    "known_devices",
    "locked",
    "parse",
    "parse_file",
    "print_table",
    "printable",
    "write_atomically",
]

_NAMES_BY_MODULE = {
    "api": "architectures check check_text parse_file",
    "architecture": "Architecture",
    "checking.files": "locked write_atomically",
    "checking.names": "demangled",
    "cli.checker": "Checker",
    "cli.input_options": "generated_input",
    "cli.listing": "print_table",
    "commands": "Command Meter SettingsTable",
    "compile_commands": "CompileCommand",
    "context": "Context",
    "errors": "InputError PtxcoreError",
    "hardware": "Assembler AssemblyRequest KnownDevice compiled_resources known_devices",
    "hookspecs": "hookimpl",
    "inputs": "Input InputReader InputRequest KernelGenerator KernelRequest KnownLaunch "
    "NamedKernel Option",
    "output.terminal": "printable",
    "ptx": "parse",
    "report": "Failure FileReport KernelReport Location Report ReportedFinding ReportedNote "
    "ReportedWitness SkippedRule",
    "rules": "Finding Note Rule Severity Witness",
}

if not TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept any misspelt name
    __getattr__ = lazy_names(__name__, _NAMES_BY_MODULE)

    def __dir__() -> list[str]:
        return list(__all__)
