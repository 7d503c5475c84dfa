"""One run of `label`: the pool, its table, and what has been prepared of it."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence

from ..inputs.datasets.dataset import counted
from ..inputs.datasets.hints import Hints
from ..inputs.images.stacks import parse_stack
from ..models.batch.tables import encodable
from ..models.manifest import Manifest
from ..models.pictures import class_colours
from ..system.errors import BioensembleError, DataError
from ..system.progress import SILENT, Progress
from .accuracy import measure
from .batches import Batches
from .evidence import Evidence
from .options import Options
from .pictures import Pictures
from .pool import list_pool
from .preparing.features import FIRST_CHUNK, Preparation, recipe_for
from .preparing.glance import glance
from .preparing.prepared import Chunk, Prepared
from .schemas import Batch, ClassState, Labelling, OfferState, Outlook, State, Wish
from .table.answers import NO_ANSWER, Answer
from .table.store import Change, LabelStore, require_csv


class Session:
    """Requests may come on several threads. Each works on evidence that does not change."""

    def __init__(self, options: Options, progress: Progress = SILENT) -> None:
        """Refuse all that can be refused, the quick checks first."""
        require_csv(options.output)
        recipe_for(options)
        model = Manifest.read(options.model) if options.model else None
        if model and options.stack:
            raise DataError("A model takes stacks as it was trained to. Leave out --stack.")
        self.pool = list_pool(options, model, progress)
        self._options = options
        self._model_classes = model.classes if model else ()
        self._can_adapt = bool(model and not model.bags)
        self.store = LabelStore(options.output, self.pool, self._table_hints, self._model_classes)
        stack = model.preprocessing.stack if model else parse_stack(options.stack)
        self._first = glance(self.pool, stack, model.preprocessing if model else None)
        self.pictures = Pictures(self.pool.samples, self._first.preprocessing)
        self.table_id = hashlib.sha256(os.fsencode(options.output.resolve())).hexdigest()[:16]
        self._prepared = Prepared.empty(len(self.pool))
        self._trouble: str | None = None
        self._batches: Batches | None = None
        for note in self.pool.dataset.notes:
            progress.say(note)
        if taken := self.store.take_over(self.pool.dataset.labels):
            progress.say(f"Copied {counted(taken, 'label')} to {options.output}.")
        if elsewhere := sum(self.store.read().elsewhere.values()):
            rows = counted(elsewhere, "row")
            progress.say(f"Kept, but not learnt from: {rows} of {options.output} for other images.")
        if self._warning:
            progress.say(f"Warning: {self._warning}")

    @property
    def _warning(self) -> str | None:
        source = self.pool.lone_source
        return source and (
            f"All of this is from one {source}, but training needs labels from two or more, so "
            "that one can be held out. Start the command again with more: your labels are kept."
        )

    @property
    def _table_hints(self) -> Hints:
        """--images is about the table of images, which may be this one."""
        options = self._options
        is_input = options.output.resolve() in (path.resolve() for path in options.images)
        return options.hints if is_input else Hints(label_column=options.hints.label_column)

    def preparation(self) -> Preparation:
        """Begin with a few to choose from. Then come the labelled, and the reserve in good time."""
        answered = {row for row, answer in self.store.read().by_row.items() if answer.label}
        due = {row: float(place) for place, row in enumerate(self.pool.order)}
        for place, row in enumerate(self.pool.reserved):
            due[row] = min(due[row], len(self._first.facts) + 4 * place)
        order = sorted(due, key=due.__getitem__)
        order[FIRST_CHUNK:] = sorted(order[FIRST_CHUNK:], key=lambda row: row not in answered)
        return Preparation(self.pool.samples, order, self._first, self._options)

    def receive(self, chunks: Iterable[Chunk]) -> None:
        """Take chunks in until they end. If they fail, labelling goes on with what there is."""
        try:
            for chunk in chunks:
                self._prepared = self._prepared.plus(chunk)
        except BioensembleError as error:
            self._trouble = str(error)

    @property
    def evidence(self) -> Evidence:
        return self._now().evidence

    def batch(self, wish: Wish) -> Batch:
        return self._now().grant(wish)

    def outlook(self) -> Outlook:
        now = self._now()
        return Outlook(accuracy=measure(now.evidence), advice=now.stopping.advice())

    def label(self, labellings: Sequence[Labelling]) -> None:
        def change(said: Labelling) -> Change:
            row, unsure = self.pool.row(said.id), said.unsure and not said.label.strip()
            # A label that came with the images was not asked for, so it stays without the mark.
            drawn = row in self.pool.reserved and not (said.rechecked or said.only_if)
            only_if = Answer(said.only_if.label, said.only_if.unsure) if said.only_if else None
            return Change(row, Answer(said.label, unsure, said.rechecked, drawn), only_if)

        self.store.change(list(map(change, labellings)))

    def answer_offer(self, take: bool) -> None:
        """Take the folders or column for labels where there are none, or undo that."""
        if not (offer := self.pool.offer):
            raise DataError("These images have no folders or column that could be their classes.")
        offered = [(row, Answer(label)) for row, label in enumerate(offer.labels) if label]
        if take:
            return self.store.change([Change(row, its, NO_ANSWER) for row, its in offered])
        self.store.change([Change(row, NO_ANSWER, its) for row, its in offered])
        for own in self.state().classes:
            if own.name in offer.classes and not own.count:
                self.store.remove_class(own.name)
        return None

    def state(self) -> State:
        answers, prepared, offer = self.store.read(), self._prepared, self.pool.offer
        counts = Counter(answer.label for answer in answers.by_row.values() if answer.label)
        colours = class_colours(answers.classes.names)
        return State(
            table=encodable(self._options.output.name),
            table_id=self.table_id,
            revision=answers.revision,
            noun=self.pool.noun,
            has_surroundings=bool(self.pool.marker),
            channels=tuple(self.pictures.channels),
            classes=tuple(
                ClassState(name=name, colour=colour, count=counts[name] + answers.elsewhere[name])
                for name, colour in colours.items()
            ),
            total=len(self.pool),
            labelled=counts.total(),
            unsure=sum(answer.unsure for answer in answers.by_row.values()),
            prepared=int(prepared.ready.sum()) + len(prepared.faults),
            unusable=len(prepared.faults),
            first_fault=next(iter(prepared.faults.values()), None),
            trouble=self._trouble,
            warning=self._warning,
            offer=OfferState(source=offer.source, classes=tuple(offer.classes))
            if offer and not counts
            else None,
            command=self._options.train_command(
                self.pool.dataset.groups_option, self.store.label_column, adapt=self._can_adapt
            ),
        )

    def _now(self) -> Batches:
        answers, prepared, last = self.store.read(), self._prepared, self._batches
        if not (last and last.evidence.answers is answers and last.evidence.prepared is prepared):
            evidence = Evidence(self.pool, answers, prepared, self._model_classes)
            self._batches = last = Batches(evidence, self._first)
        return last
