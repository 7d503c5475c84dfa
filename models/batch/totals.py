"""Many predictions added up: one answer for a patient, slide or well, or the counts of a run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...system.late import special
from ..areas import Areas
from ..cutoff import Cutoff
from ..manifest import ClassRecall
from ..prediction import DO_NOT_TRUST, Prediction, likeliest

_LEAST_FALSE_ALARMS = 0.02
"""What training aims at. A small training set may show none by luck."""
_FAR_MORE = 3
_SIGNIFICANCE = 0.01
_NAMED = 3


def seldom_found(per_class: Mapping[str, ClassRecall]) -> Iterator[str]:
    """Warn of the classes that the model missed more often than not, when it was tested."""
    recalls = ((own.recall, name) for name, own in per_class.items() if own.recall is not None)
    if weak := sorted(pair for pair in recalls if pair[0] < 0.5):
        found = ", ".join(f"{100 * recall:.0f} % of {name}" for recall, name in weak[:_NAMED])
        more = f", and under half of {len(weak) - _NAMED} more" * (len(weak) > _NAMED)
        yield f"Warning: in its test, the model found only {found}{more}. Do not use those counts."


class Totals:
    """Adds up a group's predictions without keeping them."""

    def __init__(self, predictions: Iterable[Prediction] = ()) -> None:
        self.failed = 0
        self.areas = Areas()
        self._empty = 0
        self._labels: Counter[str] = Counter()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._novel = 0
        self._review = 0
        for prediction in predictions:
            self.add(prediction)

    @property
    def images(self) -> int:
        """How many were scored."""
        return self._labels.total()

    def count(self, label: str) -> int:
        return self._labels[label]

    def agreement(self, answer: Prediction) -> float:
        """The share of those whose own label is the group's."""
        return self._labels[answer.label] / self.images if answer.label else 0.0

    def add(self, prediction: Prediction) -> None:
        self.areas.add(prediction)
        self._review += prediction.review
        if prediction.label is None:
            self._empty += prediction.empty
            self.failed += not prediction.empty
            return
        self._labels[prediction.label] += 1
        self._novel += prediction.novel
        for name, probability in prediction.probabilities.items():
            self._sums[name] += probability

    def summarise(
        self, classes: Sequence[str], false_alarms: float, bags: "Totals | None" = None
    ) -> Iterator[str]:
        """Give the counts in words, and a warning if far more images are novel than is usual.

        `false_alarms` is the share of held-out training images that were novel. `bags` has the
        answers of a model of bags, which are counted in place of their tiles' labels.
        """
        if bags:
            yield from ["The groups' answers:", *bags._counts(classes)]
            if self.failed:
                yield f"Tiles that failed, and sent their groups to review: {self.failed}."
        else:
            yield from self._counts(classes)
        if self._empty:
            what = "Slides without tissue" if self.areas.tissue else "Fields without objects"
            yield f"{what}: {self._empty}."
        usual = max(false_alarms, _LEAST_FALSE_ALARMS)
        tolerated = min(_FAR_MORE * usual, (1 + usual) / 2)
        if self._novel and special.bdtrc(self._novel - 1, self.images, tolerated) < _SIGNIFICANCE:
            yield (
                f"Warning: far more images are novel than usual: {self._novel} of {self.images}, "
                f"where about {100 * usual:.0f} % is usual. They are unlike the training images, "
                "so their labels may be wrong however confident. Compare the staining, microscope "
                "and magnification, or train with images like these."
            )
            if 2 * self._novel > self.images and not bags:  # Those cannot be adapted.
                yield (
                    "If they come from another lab or instrument, adapt the model to them. Label "
                    "30 or more with `bioensemble label IMAGES -o labels.csv --model MODEL`, then "
                    "run `bioensemble train labels.csv --adapt MODEL -o NEW-MODEL`."
                )

    def _counts(self, classes: Sequence[str]) -> Iterator[str]:
        areas = self.areas
        for name in classes:
            area = f" ({areas.describe(areas.of_class[name])})" if areas.tissue else ""
            yield f"  {name}: {self._labels[name]}{area}"
        yield f"To review: {self._review}. Novel: {self._novel}. Failed: {self.failed}."
        if self._novel:
            yield f'Novel means "{DO_NOT_TRUST}", however confident it is.'
        if areas.novel:
            yield f"Novel tiles are in no class's area: {areas.describe(areas.novel)}."

    def conclude(self, group: str, review_below: float, cutoff: Cutoff | None = None) -> Prediction:
        """Give the mean probabilities. A group is novel when at least half of its images are.

        It needs review unless it is as confident as one image must be, or its label leads the next
        by more images than chance would give. A cut-off is one for single images, so the group
        takes the side on which at least half of them lie.
        """
        if not self.images and not self.failed:
            return Prediction(group, empty=True)
        if not self.images:
            return Prediction.failed(group, "None of its images could be scored.")
        means = {name: total / self.images for name, total in self._sums.items()}
        label = likeliest(means)
        if cutoff:
            positives = sum(map(self.count, cutoff.positive))
            label = cutoff.likeliest(means, positive=2 * positives >= self.images)
        own = self._labels[label]
        rival = max(self._labels[name] for name in means if name != label)
        sure = means[label] >= review_below or own - rival > 2 * math.sqrt(own + rival)
        return Prediction(
            group,
            label,
            means[label],
            means,
            review=not sure or self.failed > 0,
            novel=2 * self._novel >= self.images,
        )
