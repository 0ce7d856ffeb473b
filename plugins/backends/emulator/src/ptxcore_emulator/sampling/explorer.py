"""Decides which launches to try, and which of their findings to believe.

A guess can be wrong, and a wrong one makes a correct kernel misbehave. So a finding stands only
if no other likely block shape runs clean, and if other integers do not make it go away.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

from ptxcore import Severity
from ptxcore.trace import WARP_SIZE, Exploration, Taint, TracedFinding, TraceRequest
from ptxcore_emulator.sampling.coverage import Coverage, assumptions
from ptxcore_emulator.sampling.replays import described, replays
from ptxcore_emulator.sampling.shapes import MOST_THREADS, Shape, blocks_for
from ptxcore_emulator.sampling.trials import Found, Trial, Trials

# A multiple of every usual tile, so that it meets the preconditions that kernels do not state.
ROUND = 1024
SMALL = 64
# An overrun or a stale slot speaks against the shape more than a race does.
_MISFITS = frozenset({"out-of-bounds", "uninitialized-read", "misaligned-access"})


@dataclass(frozen=True)
class _Verdict:
    """What stands against one block shape."""

    trial: Trial
    found: list[Found]

    @property
    def threads(self) -> int:
        return self.trial.launch.threads_per_block

    @property
    def is_refused(self) -> bool:
        """The kernel asserts that this is not its launch."""
        ending = self.trial.run.ending
        return ending is not None and ending.rule == "trap"

    @property
    def fits(self) -> bool:
        return not (self.is_refused or any(each.rule.id in _MISFITS for each in self.found))

    @property
    def weight(self) -> tuple[bool, bool, int]:
        kinds = {(each.rule.id, each.finding.at.start) for each in self.found}
        return self.is_refused and not self.found, not self.fits, len(kinds)


def explore(request: TraceRequest) -> Exploration:
    trials = Trials(request)
    verdict = _best(trials)
    usual = verdict.trial
    block = usual.launch.block
    coverage = Coverage(trials)
    # Other integers take other branches.
    for number in (_ragged(block), SMALL) if trials.guesses_integers else ():
        if coverage.may_grow(block):
            _other(trials, block, number)
    found = [*verdict.found, *(each for each in usual.found if each.is_advice)]
    extent, reason = coverage.of(block)
    return Exploration(
        findings=[_traced(trials, each) for each in found],
        coverage=extent,
        reason=reason,
        assumptions=assumptions(trials, block),
        executed={each for trial in trials.with_block(block) for each in trial.record.executed()},
    )


def _best(trials: Trials) -> _Verdict:
    given = trials.given.block
    verdicts: list[_Verdict] = []
    for block in [given] if given else blocks_for(trials.facts, trials.survey):
        verdict = _verdict(trials, block)
        clean = not (verdict.found or verdict.is_refused)
        if clean and not _is_weak_excuse(trials, verdict, verdicts):
            return verdict
        if not clean:
            verdicts.append(verdict)
    return min(verdicts, key=lambda each: each.weight)


def _is_weak_excuse(trials: Trials, clean: _Verdict, others: list[_Verdict]) -> bool:
    """Some shapes run clean although the kernel was plainly not written for them alone."""
    if not any(each.found for each in others):
        return False
    if clean.threads == MOST_THREADS and trials.survey.reads("%ntid"):
        return True
    used = sum(clean.trial.record.extents("shared").values())
    return clean.threads <= WARP_SIZE and any(
        each.fits and sum(each.trial.record.extents("shared").values()) > used for each in others
    )


def _verdict(trials: Trials, block: Shape) -> _Verdict:
    usual = trials.of(block, ROUND)
    found = [each for each in usual.found if not each.is_advice]
    for number in (_ragged(block), SMALL):
        if any(each.arguments == "every" for each in found):
            other = _other(trials, block, number)
            found = [
                each for each in found if not (each.arguments == "every" and other.acquits(each))
            ]
    record = usual.record
    may_part = record.branch_taints & Taint.ARGUMENT and trials.survey.synchronises
    if not found and (may_part or record.indexes_by_masked_data) and trials.fields:
        other = _other(trials, block, _ragged(block))
        found = [each for each in other.found if each.arguments == "any" and not each.is_advice]
    return _Verdict(usual, found)


def _ragged(block: Shape) -> int:
    """Two whole blocks and part of a warp."""
    return 2 * math.prod(block) + 22


def _other(trials: Trials, block: Shape, number: int) -> Trial:
    return trials.of(block, number, wide=number == _ragged(block))


def _traced(trials: Trials, found: Found) -> TracedFinding:
    finding = found.finding
    certain = (finding.severity or found.rule.severity) is Severity.ERROR
    if certain and trials.given.block is None:
        finding = dataclasses.replace(finding, severity=Severity.WARNING)
    return TracedFinding(
        rule=found.rule,
        finding=finding,
        launch=described(trials, found.trial),
        replays=() if found.is_advice else replays(trials, found.trial),
    )
