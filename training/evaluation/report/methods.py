"""A paragraph for a paper, made only of what this run did."""

import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

from ....inputs.datasets.dataset import counted
from ....models.cutoff import threshold_in_percent
from ....models.runtime.int8 import may_use_int8
from ....system.settings import settings
from ...members.base import Member
from ...members.pretrained import PretrainedMember
from ...members.svm.nystroem import EXACT_IMAGES
from ...metrics.digits import PERCENT, listed
from ...metrics.intervals import FEWEST_UNITS, RESAMPLES
from ...recipes.schema import Recipe
from . import references as sources
from .subject import Evaluation

_NAMED_CLASSES = 10


class Methods:
    """`text` cites `references` by their numbers from 1."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.references: list[str] = []
        self._run, self._manifest = evaluation, evaluation.model.manifest
        self._training, self._noun = self._manifest.training, evaluation.source.noun
        self._recipe = Recipe.model_validate(self._training.recipe)
        self._members = [
            member
            for member, name in self._recipe.names().items()
            if any(name not in model.training.left_out for model in evaluation.manifests)
        ]
        parts = (self._data, self._images, self._model, self._decision, self._test, self._intervals)
        self.text = " ".join(sentence for part in parts for sentence in part())

    def _cite(self, source: str) -> str:
        if source not in self.references:
            self.references.append(source)
        return f"\N{NO-BREAK SPACE}[{self.references.index(source) + 1}]"

    def _data(self) -> Iterator[str]:
        classes, noun = self._manifest.classes, self._run.noun
        names = f" ({', '.join(classes)})" if len(classes) <= _NAMED_CLASSES else ""
        kind = "ordered classes" if self._manifest.ordered else "classes"
        yield (
            f"{noun.capitalize()}s were sorted into {len(classes)} {kind}{names} with bioensemble "
            f"{version('bioensemble')}."
        )

    def _images(self) -> Iterator[str]:
        plan, steps = self._manifest.preprocessing, []
        if plan.stack:
            ways = {
                "max": "maximum projection",
                "mean": "mean projection",
                "middle": "middle plane",
            }
            yield f"Each stack was reduced to its {ways.get(plan.stack, f'plane {plan.stack}')}."
        if plan.ranges:
            steps.append("scaled to each channel's range of intensity in the training set")
        # In a cross-validation each fold plans its own sizes, which are named only if all agree.
        plans = [manifest.preprocessing for manifest in self._run.manifests]
        if plan.pixel_size:
            size = _agreed(f"{p.pixel_size or 0:.3g} µm per pixel" for p in plans)
            steps.append(f"resampled to {size or 'a common pixel size'}")
        if plan.crop:
            size = _agreed(f"{p.crop.window} pixels a side" for p in plans if p.crop)
            steps.append(f"cut out in a window of {size or 'fixed size'}, with surroundings faded")
        elif self._has_networks:
            size = _agreed(f"{p.tiling.side} pixels a side" for p in plans) or "one size"
            how = "resized to" if plan.tiling.whole_up_to else "divided into"
            steps.append(f"{how} squares of {size} for the networks")
        if steps:
            yield f"{self._noun.capitalize()}s were {listed(steps)}."

    @property
    def _has_networks(self) -> bool:
        return any(isinstance(e, str) for m in self._manifest.members for e in m.extractors)

    def _model(self) -> Iterator[str]:
        members = self._members
        if student := self._training.distillation:
            yield (
                f"The model was a pretrained {self._feature(members[0])}, tuned to give the "
                f"answers and features of a larger model{self._cite(sources.DISTILLATION)} on "
                f"{student.labelled:,} labelled and {student.unlabelled:,} unlabelled "
                f"{self._noun}s, with a kernel classifier on its features."
            )
        elif self._training.adapted_from:
            yield self._adaptation()
        elif len(members) == 1:
            yield f"The model was {self._kinds(members)[0]}."
        else:
            yield (
                f"The model was an ensemble of {len(members)} members: "
                f"{_in_turn(self._kinds(members))}."
            )
        if self._training.two_rounds and any(m.held_out_fold is not None for m in members):
            yield "Networks were first tuned on other data sets."
        if self._manifest.bags:
            yield (
                "Only groups had labels, and their tiles did not (multiple-instance learning"
                f"{self._cite(sources.BAGS)})."
            )
        yield from self._fusion()

    def _adaptation(self) -> str:
        known = sources.NETWORKS | sources.DESCRIPTORS
        words = (w for m in self._members for w in re.split(r"[:+]", m.name.partition(" ")[0]))
        parts = [known[word][0] + self._cite(known[word][1]) for word in words if word in known]
        among = f", which included {listed(list(dict.fromkeys(parts)))}," if parts else ""
        return (
            f"The model was adapted from one that had been trained on other data. Its feature "
            f"extractors{among} were kept as they were. Its classifiers were fitted again to both "
            f"laboratories' examples{self._cite(sources.ADAPTATION)}, except any that did clearly "
            "better unchanged."
        )

    def _kinds(self, members: Sequence[Member]) -> list[str]:
        """Name each joint member, and the others by their kind, since they may be a hundred."""
        tuned = [member for member in members if member.held_out_fold is not None]
        joint = [member for member in members if len(member.components) > 1]
        single = [member for member in members if member not in (*tuned, *joint)]
        kinds = [f"a {self._machine(joint=True)} on {self._features(m.components)}" for m in joint]
        if len(single) == 1:
            kinds.append(f"a {self._machine()} on {self._features(single)}")
        elif single:
            kinds.append(f"a separate {self._machine()} on each of {self._features(single)}")
        if tuned:
            count = (
                "a pretrained network" if len(tuned) == 1 else f"{len(tuned)} pretrained networks"
            )
            names = listed(list(dict.fromkeys(map(self._tuned, tuned))))
            kinds.append(f"{count} ({names}), fine-tuned on the training {self._noun}s")
        return kinds

    def _tuned(self, member: Member) -> str:
        side = member.settings.get("side")
        shrinks = isinstance(side, int) and side < self._manifest.preprocessing.tiling.side
        return self._feature(member) + f" on squares shrunk to {side} pixels" * shrinks

    def _machine(self, *, joint: bool = False) -> str:
        if self._manifest.bags:
            return "kernel discriminant"
        large = sum(self._training.images_per_class.values()) > EXACT_IMAGES
        first = sources.SVM not in self.references
        name = f"support vector machine (SVM){self._cite(sources.SVM)}" if first else "kernel SVM"
        return f"least-squares {name.removeprefix('kernel ')}" if joint or large else name

    def _features(self, members: Iterable[Member]) -> str:
        names = (
            f"features of a pretrained {self._feature(m)}"
            if isinstance(m, PretrainedMember)
            else self._feature(m)
            for m in members
        )
        return listed(list(dict.fromkeys(names)))

    def _feature(self, member: Member) -> str:
        """Name a member's descriptor or network, and cite it the first time."""
        network = member if isinstance(member, PretrainedMember) else None
        key = network.network_name if network else member.name
        name, source = (sources.NETWORKS if network else sources.DESCRIPTORS).get(key, (key, None))
        own = (
            f" with the weights of {network.settings['weights']}"
            if network and network.weights
            else ""
        )
        return name + (self._cite(source) if source else "") + own

    def _fusion(self) -> Iterator[str]:
        manifests, several = self._run.manifests, len(self._members) > 1
        if several:
            yield f"The members' scores were standardised and summed{self._cite(sources.ENSEMBLE)}."
        if self._recipe.prune and (tried := len(self._recipe.members)) > 1:
            line = (
                f"Of the recipe's {tried} members, any that did not help on held-out training data "
                "was dropped"
            )
            if any(manifest.training.votes for manifest in manifests):
                line += f", and the most useful got further votes{self._cite(sources.SELECTION)}"
            yield f"{line}."
        line = (
            f"{'The sum was' if several else 'Scores were'} turned into probabilities by "
            f"temperature scaling{self._cite(sources.TEMPERATURE)} on held-out training data"
        )
        sizes = self._training.images_per_class.values()
        if self._manifest.bags:
            line += ", with an offset for each class"
        elif min(sizes) < 0.9 * max(sizes) and self._training.digests is not None:  # Not format 2.
            line += f", with a fitted offset for rare classes{self._cite(sources.RARE_CLASSES)}"
        yield f"{line}."

    def _decision(self) -> Iterator[str]:
        run, manifests = self._run, self._run.manifests
        if self._manifest.bags and run.labelled.bags:
            rules = (m.bags.aggregator.describe(m.classes) for m in manifests if m.bags)
            rule = _agreed(rules) or "its tiles, by a rule that each fold's model chose"
            yield f"A group's answer came from {rule}."
        stops = (
            settings().stop_early if run.folds else run.model.stops_early or run.command == "train"
        )
        if stops and any(manifest.stages for manifest in manifests):
            yield f"Where the cheaper members were sure of {_one(self._noun)}, their answer stood."
        in_folds = run.folds and may_use_int8(run.model.device) and any(m.int8 for m in manifests)
        if in_folds or (run.of_saved_model and run.model.int8):
            yield "Networks ran in 8-bit integers where that had been shown to keep accuracy."
        if not (cutoff := run.metrics.cutoff):
            yield "The label was the likeliest class."
            return
        basis = (
            "separate labelled data" if self._training.cutoff_digests else "held-out training data"
        )
        value = (
            "in each fold"
            if cutoff.threshold is None
            else f"at {threshold_in_percent(cutoff.threshold)}"
        )
        yield (
            f"{_one(run.noun).capitalize()} was called {' or '.join(cutoff.positive)} if the "
            f"{'summed ' * (len(cutoff.positive) > 1)}probability of that reached a cut-off, which "
            f"was set {value} for a {cutoff.measure} of {100 * cutoff.target:g}{PERCENT} on "
            f"{basis}, with a margin for the number of cases."
        )

    def _test(self) -> Iterator[str]:
        run, metrics, training = self._run, self._run.metrics, self._training
        groups, tested = len(metrics.per_group), counted(metrics.images, run.noun)
        among = f" in {counted(groups, 'group')}" if groups and not run.labelled.bags else ""
        trained = counted(sum(training.images_per_class.values()), self._noun)
        verb = "adapted with" if training.adapted_from else "trained on"
        if run.command == "crossval":
            dealt = (
                "The folds were given with the data"
                if run.source.fold_column
                else f"The folds were drawn at random (seed {training.seed}), stratified by class"
            )
            yield (
                f"Performance was measured by {len(run.folds)}-fold cross-validation on {tested}"
                f"{among}. {dealt}, and every step of training was repeated without the test fold."
            )
        elif run.command == "train":
            yield (
                f"The model was {verb} {trained} (seed {training.seed}). Performance was "
                f"estimated on {tested}{among} that its members held out in turn. As the same data "
                "served to choose some settings, this estimate may be slightly high."
            )
        else:
            yield f"The model had been {verb} {trained}, and was tested on {tested}{among}."
            if training.digests is not None:
                yield "Training images and their copies, known by their pixels, were not tested."
            if run.command == "cutoff":
                yield "The cut-off was set on these, and each was judged by one set without it."
        if not run.of_saved_model:
            yield (
                f"No split divided a group, as taken from {run.grouping}."
                if groups
                else "No groups, such as patients, were kept apart."
            )
        if metrics.failed:
            yield f"Left out were {counted(metrics.failed, self._noun)} that could not be scored."

    def _intervals(self) -> Iterator[str]:
        if self._run.metrics.intervals["accuracy"] is None:
            yield f"With fewer than {FEWEST_UNITS} {self._run.units}, no intervals were computed."
            return
        yield (
            f"95{PERCENT} intervals are expanded percentiles{self._cite(sources.BOOTSTRAP)} of "
            f"{RESAMPLES:,} bootstrap resamples of {self._run.units}. Those of accuracies, "
            "sensitivity, specificity and predictive values were widened, where needed, to "
            f"Wilson's interval{self._cite(sources.WILSON)}."
        )


def _agreed(words: Iterable[str]) -> str | None:
    first, *others = set(words)
    return None if others else first


def _one(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _in_turn(parts: Sequence[str]) -> str:
    return "; ".join([*parts[:-1], f"and {parts[-1]}"]) if len(parts) > 1 else parts[0]
