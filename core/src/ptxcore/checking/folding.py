"""Folds the repeats of one fault, as in an unrolled loop, into one finding."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from ptxcore.checking.crew import Crew, Sharing
from ptxcore.checking.locations import locate, source_lines
from ptxcore.ptx import Function, Instruction, Module
from ptxcore.report import ReportedFinding, ReportedNote, ReportedWitness
from ptxcore.rules import Finding, Rule, Severity

MAX_LISTED_REPEATS = 20


def fold(
    module: Module,
    found: Iterable[tuple[Rule, Finding]],
    witness: Callable[[Finding], ReportedWitness | None] | None = None,
    crew: Crew | None = None,
) -> tuple[ReportedFinding, ...]:
    """The findings to report, in text order. `witness` is asked about the first of each."""
    groups: dict[Hashable, tuple[Rule, Function | None, list[Finding]]] = {}
    for rule, finding in sorted(found, key=lambda pair: (pair[1].at.start, pair[0].id)):
        function = module.function_at(finding.at.start)
        cause = finding.message if finding.cause is None else finding.cause
        key = (rule, function, finding.severity, cause, _origin(module, rule, finding))
        copies = groups.setdefault(key, (rule, function, []))[2]
        if not copies or copies[-1].at.start != finding.at.start:
            copies.append(finding)
    tasks = list(groups.values())
    # A witness may cost several launches, which idle cores can take.
    with Sharing(
        crew or Crew(1),
        lambda group: _reported(module, *group, witness or witness_of),
        tasks,
        [0] * len(tasks),
    ) as sharing:
        reported = dict(sharing.results())
    return tuple(reported[index] for index in range(len(tasks)))


def _origin(module: Module, rule: Rule, finding: Finding) -> Hashable:
    """What the copies of one statement have in common."""
    node = finding.at
    if rule.mandatory:  # each syntax error needs its own repair
        return node.start
    if lines := source_lines(module, node):
        return lines
    # With no line information, copies are known by being the same instruction.
    return node.opcode.text if isinstance(node, Instruction) else node.start


def _reported(
    module: Module,
    rule: Rule,
    function: Function | None,
    copies: list[Finding],
    witness: Callable[[Finding], ReportedWitness | None],
) -> ReportedFinding:
    first = copies[0]
    return ReportedFinding(
        rule=rule.id,
        severity=Severity(first.severity or rule.severity),
        kernel=function.name if function else None,
        message=first.message,
        help=first.help,
        location=locate(module, first.at),
        related=tuple(
            ReportedNote(message=note.message, location=locate(module, note.at))
            for note in first.related
        ),
        count=len(copies),
        repeats=tuple(locate(module, copy.at) for copy in copies[1 : 1 + MAX_LISTED_REPEATS]),
        witness=witness(first),
    )


def witness_of(finding: Finding) -> ReportedWitness | None:
    if (witness := finding.witness) is None:
        return None
    # A rule's coordinates may be NumPy's integers, which JSON does not take.
    return ReportedWitness(
        threads=tuple(tuple(map(int, each.thread)) for each in witness.threads),
        blocks=tuple(tuple(map(int, each.block)) for each in witness.threads),
        address=witness.address,
    )
