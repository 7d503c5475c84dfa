"""From features to predictions, in stages: an image stops at the first that is sure of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ..system.arrays import Features
from ..system.timing import UNTIMED, Timer
from .extraction import Extracted, Extractor, aggregate
from .manifest import SavedStage
from .members import Parts
from .prediction import Prediction

More = Callable[[Sequence[Extracted], Sequence[Extractor]], Sequence[Extracted]]
"""Runs further extractors on some images of a batch."""

_CLOSE = 0.01
"""To a threshold. Rounding, which varies with the size of a batch, is far less than this."""


class Stages:
    """A model's early stages, if they are to run, and then its whole ensemble."""

    def __init__(self, parts: Parts, *, stop_early: bool) -> None:
        self._parts, self._manifest = parts, parts.manifest
        self._members = tuple(range(len(self._manifest.members)))
        whole = SavedStage(voters=self._members, fusion=self._manifest.fusion, stop_above=-1)
        self.all = (*(self._manifest.stages if stop_early else ()), whole)
        self._saved = self._manifest.extractors
        self._novelty = list(map(self._saved.index, self._manifest.novelty.extractors))
        self.first = sorted({*self._novelty, *self._places(self.all[0].voters)})
        """The places of the extractors that every image needs."""

    def open(self, stages: Iterable[SavedStage]) -> None:
        """Have the graphs of these stages ready."""
        self._parts.graph(self._manifest.novelty.graph)
        self._parts.extractors(self._novelty)
        for stage in stages:
            self._parts.graph(stage.fusion)
            self._parts.extractors(self._places(stage.voters))

    def conclude(
        self, images: Sequence[Extracted], more: More | None = None, timer: Timer = UNTIMED
    ) -> list[Prediction]:
        """Answer images that have the features of `first`, and get the others from `more`.

        Without `more` they have them all, and the same answers come with every member's scores.
        """
        good = [image for image in images if image.error is None]
        answers = iter(self._answer(good, more, timer) if good else ())
        return [Prediction.failed(i.name, i.error) if i.error else next(answers) for i in images]

    def fuse(self, stage: SavedStage, scores: Mapping[int, Features]) -> Features:
        """Map the scores of its voters, by their numbers, to a stage's probabilities."""
        votes = {f"member{n}": scores[voter] for n, voter in enumerate(stage.voters)}
        return self._parts.graph(stage.fusion).run(votes)

    def score(self, voters: Iterable[int], features: Mapping[int, Features]) -> dict[int, Features]:
        """Map features, by their extractors' places, to these voters' scores."""
        opened = {number: self._parts.voter(number) for number in voters}
        return {n: v.scores([features[p] for p in v.extractors]) for n, v in opened.items()}

    def _answer(
        self, images: Sequence[Extracted], more: More | None, timer: Timer
    ) -> list[Prediction]:
        with timer.stage("fusion"):
            features = self._features(self.first if more else range(len(self._saved)), images)
            scores = self.score(() if more else self._members, features)
            excess = self._unlikeness(features) - self._manifest.novelty.above
        novel, close = (excess > 0) | [image.unusual for image in images], np.abs(excess) < _CLOSE
        answers: dict[int, Prediction] = {}
        rows = np.arange(len(images))
        for stage in self.all:
            if more and (lacking := sorted(self._places(stage.voters) - features.keys())):
                further = more([images[n] for n in rows.tolist()], self._parts.extractors(lacking))
                features |= self._features(lacking, further)
            with timer.stage("fusion"):
                scores |= self.score(set(stage.voters) - scores.keys(), features)
                probabilities = self.fuse(stage, scores)
            lead = probabilities.max(axis=1) - stage.stop_above
            close[rows] |= np.abs(lead) < _CLOSE * (1 - stage.stop_above)
            # The thresholds were fitted on images like the training set, and hold for no others.
            goes_on = ((lead <= 0) | novel[rows]) & (stage is not self.all[-1])
            for n in np.flatnonzero(~goes_on):
                votes = {number: table[n] for number, table in scores.items()}
                image, is_novel = images[rows[n]], novel[rows[n]]
                answers[rows[n]] = self._prediction(image, probabilities[n], votes, is_novel)
            if not (rows := rows[goes_on]).size:
                break
            features = {place: table[goes_on] for place, table in features.items()}
            scores = {number: table[goes_on] for number, table in scores.items()}
        # A close call is made again alone, so that its batch cannot tip it.
        for row in np.flatnonzero(close).tolist() if len(images) > 1 else ():
            (answers[row],) = self._answer([images[row]], more, timer)
        return [answers[row] for row in range(len(images))]

    def _places(self, voters: Iterable[int]) -> set[int]:
        return {place for number in voters for place in self._parts.voter(number).extractors}

    def _features(self, places: Iterable[int], images: Sequence[Extracted]) -> dict[int, Features]:
        return dict(zip(places, aggregate(images, self._manifest.aggregator), strict=True))

    def _unlikeness(self, features: Mapping[int, Features]) -> Features:
        used = {f"features{n}": features[place] for n, place in enumerate(self._novelty)}
        return self._parts.graph(self._manifest.novelty.graph).run(used)[:, 0]

    def _prediction(
        self, image: Extracted, probabilities: Features, votes: Mapping[int, Features], novel: bool
    ) -> Prediction:
        members = enumerate(self._manifest.members)
        prediction = Prediction.of(
            image.name,
            self._manifest.classes,
            probabilities,
            {member.name: votes[number] for number, member in members if number in votes},
            review=float(probabilities.max()) < self._manifest.review_below,
            novel=novel,
        )
        cutoff = None if self._manifest.bags else self._manifest.cutoff
        return cutoff.decide(prediction) if cutoff else prediction
