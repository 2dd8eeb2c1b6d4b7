"""Keeps a run from continuing once the code behind its fits has been edited."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from frametune.errors import FrametuneError, listing, warn
from frametune.metrics.catalogue import CATALOGUE, Entry
from frametune.store import CodeRecord, Provenance, StoredRun
from frametune.tuning.models.describe import describe, described
from frametune.tuning.models.reach import Reach, follow
from frametune.tuning.models.shortcut import Params
from frametune.tuning.problem.scoring import definition
from frametune.tuning.problem.setup import Setup

_START_AGAIN = "start it again with if_exists='replace'"
Digests = Mapping[str, str]


class OwnCode:
    """The code of this call against that of the stored run, if any. It also numbers the candidates."""

    def __init__(self, setup: Setup, stored: StoredRun | None) -> None:
        self._stored = stored
        self._earlier = earlier = stored.provenance if stored else Provenance()
        before = earlier.code or CodeRecord({}, [None] * len(earlier.candidates))
        self._before, self._digests, self.described = before.settings, [*before.candidates], [*earlier.candidates]
        own = [entry for entry in setup.scorer.entries if entry != CATALOGUE.get(entry.name)]
        values = {"model": setup.model, **{metric_phrase(each.name): (each.function, each.better) for each in own}}
        self._now = {what: (value, follow(value)) for what, value in values.items()}
        self._doubts: set[str] = set()
        self._numbers: dict[str, int] = {}
        self._unclaimed: dict[str, list[int]] = {}
        for number, (text, known) in enumerate(zip(self.described, self._digests, strict=True), 1):
            self._unclaimed.setdefault(repr(known) if known else describe(text), []).append(number)

    def record(self) -> CodeRecord:
        digests = {what: reach.digests for what, (_, reach) in self._now.items()}
        return CodeRecord({**self._before, **digests}, [*self._digests])

    def unchanged(self) -> set[str]:
        """Phrases for the settings that are as they were, even if a counter has changed their description."""
        return {what for what, (_, reach) in self._now.items() if self._before.get(what) == reach.digests}

    def check(self, candidates: Sequence[Params]) -> None:
        """Refuses edited code in the model, the metrics or these candidates, and warns of what cannot be checked."""
        if not self._stored:
            return
        for what in sorted({"model", *map(metric_phrase, self._earlier.definitions)} & self._now.keys()):
            self._check(what, *self._now[what], self._before.get(what))
        current: dict[str, str] = {}
        for params in candidates:
            reach = follow(params)
            current |= reach.digests
            self._find(params, described(params), reach)
        self._check_left_out(sorted(itertools.chain(*self._unclaimed.values())), current)
        if self._doubts:
            warn(
                f"The run {self._stored.name!r} continues with its stored fits, but not all of your code can be "
                f"checked for changes: {'; '.join(sorted(self._doubts)[:8])}. If that has changed, {_START_AGAIN}."
            )

    def number(self, params: Params) -> int:
        """That of the same candidate in the run, or else the next."""
        text, reach = described(params), follow(params)
        if number := self._find(params, text, reach):
            return number
        self.described.append(text)
        self._digests.append(reach.digests)
        return self._numbers.setdefault(describe(text) + repr(reach.digests), len(self.described))

    def _find(self, params: Params, text: Mapping[str, str], reach: Reach) -> int | None:
        key = describe(text) + repr(reach.digests)
        alike = self._unclaimed.get(repr(reach.digests)) or self._unclaimed.get(describe(text))
        if alike and key not in self._numbers:
            number = self._numbers[key] = min(alike, key=lambda each: self.described[each - 1] != text)
            alike.remove(number)
            self._check(f"candidate {number}", params, reach, self._digests[number - 1])
            self._digests[number - 1] = reach.digests
        return self._numbers.get(key)

    def _check(self, what: str, value: object, reach: Reach, before: Digests | None) -> None:
        self._doubts |= reach.doubts
        if before is None:
            if missed := _not_described(value, reach.relies_on):
                raise refusal(
                    self._stored,
                    f"was stored by the first release of frametune, which did not record {listing(missed)} of its "
                    f"{what}. That code may have been edited since",
                )
            unseen = _not_described(value, reach.defaults)
            self._doubts |= {f"the first release did not record the default arguments of {name}" for name in unseen}
        elif before != reach.digests:
            raise self._edited(what, _changed(before, reach.digests))

    def _check_left_out(self, numbers: Iterable[int], current: Digests) -> None:
        """Earlier candidates that are not in this grid can still win."""
        unchecked = []
        for number in numbers:
            before = self._digests[number - 1]
            if changed := _changed(before or {}, current):
                raise self._edited(f"candidate {number}", changed)
            if before.keys() - {"", *current} if before else "#" in str(self.described[number - 1]):
                unchecked.append(number)
        if unchecked:
            shown = self.described[unchecked[0] - 1]
            self._doubts.add(f"candidate {listing(unchecked)} of an earlier grid can still win, as in {shown}")

    def _edited(self, what: str, names: Sequence[str]) -> FrametuneError:
        cause = f"{listing(names)} changed" if names else "a function or value in it changed"
        return refusal(self._stored, f"was made with another {what} ({cause})")


def refusal(stored: StoredRun | None, reason: str) -> FrametuneError:
    assert stored, "only a stored run can differ"
    return FrametuneError(
        f"The run {stored.name!r} in {stored.store} {reason}, so its results cannot be mixed with these. "
        f"Choose another name, or {_START_AGAIN}."
    )


def has_stored_values(stored: StoredRun, entry: Entry) -> bool:
    """Whether the run's metric of this name is this very one."""
    value, code = (entry.function, entry.better), stored.provenance.code
    if code and (before := code.settings.get(metric_phrase(entry.name))):
        return before == follow(value).digests
    same = stored.provenance.definitions.get(entry.name) == definition(entry)
    return same and not _not_described(value, follow(value).relies_on)


def _not_described(value: object, parts: Sequence[tuple[str, object]]) -> list[str]:
    seen: dict[int, object] = {}
    if parts:
        describe(value, seen=seen)
    return sorted({name for name, part in parts if id(part) not in seen})


def metric_phrase(name: str) -> str:
    return f"definition of the metric {name!r}"


def _changed(before: Digests, now: Digests) -> list[str]:
    return [name for name in before if name and now.get(name, before[name]) != before[name]]
