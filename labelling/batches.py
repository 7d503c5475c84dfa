"""A wish for a batch, answered with cards."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from ..models.prediction import DO_NOT_TRUST
from . import choosing
from .choosing import BATCH
from .evidence import Evidence
from .preparing.glance import Glance
from .schemas import Batch, Card, Kind, Wish
from .stopping import Stopping

_BROWSED = 3 * BATCH


class Batches:
    """Of one moment's evidence, so that what has been fitted is fitted once."""

    def __init__(self, evidence: Evidence, first: Glance) -> None:
        self.evidence, self._first = evidence, first
        self.stopping = Stopping(evidence)

    def grant(self, wish: Wish) -> Batch:
        evidence = self.evidence
        rows = list(map(evidence.pool.row, wish.ids))
        skipped = {row for row in map(evidence.pool.rows.get, wish.skipped) if row is not None}
        match wish.kind:
            case "next":
                batch = self._next(skipped)
                return batch if batch.cards else self._mistakes(skipped)
            case "random":
                return self._random()
            case "similar":
                return self._batch(
                    "similar", choosing.similar(evidence, self._first, rows, skipped)
                )
            case "these":
                # Guesses from the first few labels of a batch would only be in the way.
                early = len(evidence.taught) < BATCH and not evidence.model_classes
                return self._batch("these", rows, guesses={} if early else None)
            case "suspects":
                return self._mistakes(skipped)
        latest = reversed(list(evidence.answers.by_row.items()))
        if wish.kind == "unsure":
            rest = [row for row, answer in latest if answer.unsure]
        else:
            rest = [row for row, a in latest if a.label and wish.label in (None, a.label)]
        rest = [row for row in rest if row not in skipped]
        return self._batch(wish.kind, rest[:_BROWSED], len(rest), {})

    def _next(self, skipped: set[int]) -> Batch:
        evidence = self.evidence
        if self.stopping.sample_is_due():
            return self._random()
        if evidence.learner.has_learnt:
            batch = self._batch("doubtful", choosing.doubtful(evidence, skipped))
        else:
            batch = self._batch("varied", choosing.varied(evidence, self._first, skipped))
        # Like guesses stand together, where a wrong one is easy to spot.
        places = {name: place for place, name in enumerate(evidence.classes)}
        cards = sorted(batch.cards, key=lambda card: places.get(card.guess or "", len(places)))
        return batch.model_copy(update={"cards": tuple(cards)}) if cards else self._random()

    def _random(self) -> Batch:
        """None can be skipped, or the sample would be of the easy ones."""
        return self._batch("random", self.evidence.undrawn[:BATCH])

    def _mistakes(self, skipped: set[int]) -> Batch:
        rest = [row for row in self._suspects if row not in skipped]
        return self._batch("suspects", rest[:BATCH], len(rest), self._suspects)

    @cached_property
    def _suspects(self) -> dict[int, int]:
        return choosing.suspects(self.evidence)

    def _batch(
        self,
        kind: Kind,
        rows: Sequence[int],
        total: int | None = None,
        guesses: Mapping[int, int] | None = None,
    ) -> Batch:
        guesses = self._guesses(rows) if guesses is None else guesses
        cards = tuple(self._card(row, guesses.get(row)) for row in rows)
        return Batch(kind=kind, cards=cards, total=total)

    def _guesses(self, rows: Sequence[int]) -> dict[int, int]:
        """The random sample gets none: a guess would sway the label that it is judged by."""
        evidence = self.evidence
        ready = evidence.among_ready([row for row in rows if row not in evidence.held_out])
        if not (len(ready) and evidence.learner.can_guess):
            return {}
        guesses = evidence.scores(ready, evidence.guesser).argmax(axis=1)
        return dict(zip(ready.tolist(), guesses.tolist(), strict=True))

    def _card(self, row: int, guess: int | None) -> Card:
        evidence, answer = self.evidence, self.evidence.answers[row]
        opinion = evidence.prepared.opinions.get(row)
        novel = guess is not None and opinion and opinion.novel
        return Card(
            id=evidence.pool.ids[row],
            title=evidence.pool.title(row),
            label=answer.label,
            unsure=answer.unsure,
            rechecked=answer.rechecked,
            guess=None if guess is None else evidence.classes[guess],
            warning=DO_NOT_TRUST if novel and evidence.learner.model_share > 0.5 else None,
        )
