"""Finds every form of an instruction, by walking outwards from its seeds."""

from __future__ import annotations

import functools
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from . import oracle
from .families import FAMILIES
from .templates import Templates, alternatives, operand_lists, spelt
from .vocabulary import CLASS_OF, CLASSES, Form, canonical, of_class, slots

# Forms that today's ISA has dropped can fail with errors that mention no version.
_EARLIER = (oracle.Setting("sm_13", "1.3"), oracle.Setting("sm_70", "6.0"))
_FEW_FORMS = 3000
_PLAIN_SAMPLE, _UNRELATED_SAMPLE, _RELATED_SAMPLE = 2, 6, 40
# ptxas crashes on a stray `.cc`, and takes some stray opaque types by accident.
_ONLY_FROM_SEEDS = {"shape", "opaque type", ".cc"}
_MOST_OF_A_CLASS = {"type": 5}


@dataclass(frozen=True)
class Use:
    """A form with one of its operand lists, which ptxas accepts in `setting` but for gates."""

    name: str
    form: Form
    variant: int
    operands: str
    setting: oracle.Setting = oracle.NEWEST

    @property
    def statement(self) -> str:
        return self.with_operands(self.operands)

    def with_operands(self, operands: str) -> str:
        # The space stops ptxas from reading the first modifier as part of a longer name.
        return f"{self.name} {''.join(f'.{word}' for word in self.form)} {spelt(operands)}"


@dataclass
class Start:
    seeds: list[Form] = field(default_factory=list)
    templates: list[Templates] = field(default_factory=list)

    @property
    def overlooked(self) -> list[str]:
        """Classes of modifier that mean nothing here, but that ptxas lets pass anywhere."""
        meant = {CLASS_OF[word] for seed in self.seeds for word in seed}
        unchecked = _unchecked_classes()
        if any(word.startswith("m64") for seed in self.seeds for word in seed):
            unchecked = [*unchecked, "layout", "vector size"]  # `wgmma` does not look at these
        return [name for name in unchecked if name not in meant]

    def is_in_reach(self, form: Form) -> bool:
        """ptxas's parser lets surplus types pass in places; following that would never end."""
        if self._matrix_types is None:
            return form.count("pred") < 2
        most = self._matrix_types + ("block_scale" in form)
        return "pred" not in form and len(of_class(form, "type")) <= most

    @functools.cached_property
    def _matrix_types(self) -> int | None:
        """How many types a matrix instruction has, not counting that of its scales."""
        plain = [s for s in self.seeds if of_class(s, "shape") and "block_scale" not in s]
        return max((len(of_class(seed, "type")) for seed in plain), default=None)


@functools.cache
def _unchecked_classes() -> list[str]:
    verdicts = oracle.judge([f"exit .{words[0]}" for words in CLASSES.values()])
    return [name for name, errors in zip(CLASSES, verdicts, strict=True) if not errors]


def starting_points() -> dict[str, Start]:
    """The seeds by instruction name. A name can hold dots (`mul.lo`); ptxas says where it ends."""
    seeds = [
        (seed, templates)
        for patterns, templates in FAMILIES
        for pattern in patterns.split()
        for seed in alternatives(pattern, "{}")
    ]
    verdicts = oracle.judge([f"{seed} {'1,' * 20}1" for seed, _ in seeds])
    starts: dict[str, Start] = {}
    for (seed, templates), errors in zip(seeds, verdicts, strict=True):
        quoted = re.findall(r"for (?:instruction )?'(.*?)'", " ".join(errors)) or [seed]
        words, length = seed.split("."), quoted[0].count(".") + 1
        start = starts.setdefault(".".join(words[:length]), Start())
        start.seeds.append(canonical(words[length:]))
        if templates not in start.templates:
            start.templates.append(templates)
    return starts


def find_uses(name: str, start: Start) -> list[Use]:
    search = _Search(name, start)
    search.ask(start.seeds)
    # A random form already has most classes of modifier, and so refuses words such as `.nc`.
    plainest = sorted(search.legal, key=len)[:_PLAIN_SAMPLE]
    rng = random.Random(name)
    known = None
    while known != (known := search.alphabet()):
        search.walk()
        # Trying every word on every form would take hours, so new words are sought on a sample.
        forms = sorted(search.legal)
        related = {CLASS_OF[word] for form in forms for word in form}
        unrelated = set(CLASSES) - related - _ONLY_FROM_SEEDS - set(start.overlooked)
        for classes, size in ((unrelated, _UNRELATED_SAMPLE), (related, _RELATED_SAMPLE)):
            words = [word for group in sorted(classes) for word in CLASSES[group]]
            sample = plainest + rng.sample(forms, min(size, len(forms)))
            search.ask(near for form in sample for near in _any_edit(form, words))
        known_words = sorted({word for form in forms for word in form if CLASS_OF[word] != "shape"})
        search.ask(near for form in sample for near in _swaps(form, known_words))
    search.walk()
    return [use for _, uses in sorted(search.legal.items()) for use in uses]


class _Search:
    def __init__(self, name: str, start: Start) -> None:
        self.legal: dict[Form, list[Use]] = {}
        self._name, self._start = name, start
        self._asked: set[Form] = set()
        self._walked: dict[Form, int] = {}
        self._alphabet: dict[tuple[str, int], set[str]] = {}

    def alphabet(self) -> int:
        """How many words, counted in each of their places, the legal forms hold."""
        return sum(map(len, self._alphabet.values()))

    def walk(self) -> None:
        """Try each known word on each legal form, until no new form turns up."""
        while todo := [form for form in self.legal if self._walked.get(form) != self.alphabet()]:
            self._walked |= dict.fromkeys(todo, self.alphabet())
            self.ask(near for form in todo for near in self._known_edits(form))

    def ask(self, forms: Iterable[Form]) -> None:
        new = sorted(filter(self._start.is_in_reach, set(forms) - self._asked))
        self._asked.update(new)
        uses = [
            Use(self._name, form, variant, operands)
            for form in new
            for variant, operands in _distinct(operand_lists(self._start.templates, form))
        ]
        small = len(self.legal) < _FEW_FORMS
        for setting in (oracle.NEWEST, *_EARLIER * small):
            refused = []
            verdicts = oracle.judge([use.statement for use in uses], setting)
            for use, errors in zip(uses, verdicts, strict=True):
                if not errors or (setting == oracle.NEWEST and oracle.only_gated(errors)):
                    self._add(Use(use.name, use.form, use.variant, use.operands, setting))
                elif not errors[0].startswith(("Arguments mis", "Unexpected", "Unknown", "Pars")):
                    refused.append(use)
            uses = refused

    def _add(self, use: Use) -> None:
        self.legal.setdefault(use.form, []).append(use)
        for slot, word in slots(use.form).items():
            self._alphabet.setdefault(slot, set()).add(word)

    def _known_edits(self, form: Form) -> Iterator[Form]:
        filled = slots(form)
        for index, slot in enumerate(filled):
            before, after = form[:index], form[index + 1 :]
            yield before + after
            for word in self._alphabet[slot]:
                yield (*before, word, *after)
        for (group, place), words in self._alphabet.items():
            if (group, place) not in filled and (not place or (group, place - 1) in filled):
                for word in words:
                    yield canonical((*form, word))


def _distinct(lists: list[str]) -> list[tuple[int, str]]:
    return [(index, each) for index, each in enumerate(lists) if lists.index(each) == index]


def _any_edit(form: Form, words: list[str]) -> Iterator[Form]:
    """The form with a word added or put in place of one of its class, wherever it could stand."""
    for word in words:
        group = CLASS_OF[word]
        mates = [index for index, other in enumerate(form) if CLASS_OF[other] == group]
        for index in mates:
            yield (*form[:index], word, *form[index + 1 :])
            yield tuple(word if other == form[index] else other for other in form)
        repeats_flag = word in form and len(CLASSES[group]) == 1
        if len(mates) < _MOST_OF_A_CLASS.get(group, 2) and not repeats_flag:
            yield canonical((*form, word))
            yield canonical((word, *form))


def _swaps(form: Form, words: list[str]) -> Iterator[Form]:
    for index in range(len(form)):
        rest = form[:index] + form[index + 1 :]
        yield from (canonical((*rest, word)) for word in words if word not in rest)
