"""Saving a fitted ensemble, once the saved model is seen to reproduce its scores."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from ...inputs.datasets.hints import NO_HINTS, Hints
from ...inputs.grouping.candidates import hash_option
from ...inputs.grouping.fingerprints import fingerprints_of
from ...inputs.grouping.whole_slides import slide_likenesses
from ...models.ensemble import Ensemble
from ...models.extraction import Extracted, extract_all
from ...models.local_paths import numbered
from ...models.manifest import (
    MANIFEST,
    Manifest,
    SavedMember,
    SavedNovelty,
    SavedStage,
    SavedStandIn,
    Training,
)
from ...models.runtime.int8 import may_use_int8
from ...models.runtime.session import RUNTIME_VERSION
from ...system.atomic import scratch_folder
from ...system.settings import settings
from ..fit import FittedEnsemble
from ..fusion.sum_rule import SumRule
from ..graphs.agreement import require_agreement
from ..recipes.schema import Recipe
from ..runtime import Runtime
from .folder import ModelWriter
from .int8 import Quantized

_LIBRARIES = ("bioensemble", "numpy", "numba", "scikit-learn", "torch", "timm", "onnx")


def save(
    fitted: FittedEnsemble,
    output: Path,
    runtime: Runtime,
    hints: Hints = NO_HINTS,
    amend: Callable[[Training], Training] = lambda record: record,
) -> Ensemble:
    """Write the model folder whole or not at all, and open the model as `predict` would."""
    output, wanted = output.resolve(), runtime.features.device
    device = wanted if runtime.features.workers.is_local else "cpu"  # Workers' GPUs are not here.
    with scratch_folder(output if output.is_dir() else output.parent) as scratch:
        writer = ModelWriter(scratch / "model")
        manifest = _write_graphs(fitted, writer, scratch, amend(_record(fitted, runtime, hints)))
        (writer.folder / MANIFEST).write_bytes(manifest.as_bytes())
        model = Ensemble.load(
            writer.folder, device=device, int8=False, float16=False, stop_early=True
        )
        _verify(model, fitted)
        has_quicker = fitted.halved or (fitted.quantized and may_use_int8(wanted))
        if has_quicker or not settings().stop_early:
            del model
            model = Ensemble.load(writer.folder, device=device)
        writer.publish(output)
    model.moved_to(output)
    return model


def _write_graphs(
    fitted: FittedEnsemble, writer: ModelWriter, scratch: Path, training: Training
) -> Manifest:
    data, names = fitted.data, fitted.recipe.names()
    fitted.novelty.export(scratch / "novelty.onnx")
    saved = {
        e.entry: writer.add(e.saved, e.name) if isinstance(e.saved, Path) else e.saved
        for e in fitted.extractors
    }
    voters = {**fitted.members, **fitted.scouts}
    members = [
        SavedMember(
            name=names.get(member, member.name),
            kind=member.kind,
            extractors=tuple(saved[extractor.entry] for extractor in trained.extractors),
            heads=tuple(writer.add(head, f"{member.name}-head") for head in trained.heads),
        )
        for member, trained in voters.items()
    ]

    def fusion(rule: SumRule) -> str:
        rule.export(scratch / "fusion.onnx", len(data.dataset.classes))
        return writer.add(scratch / "fusion.onnx", "fusion")

    def stand_ins(networks: Quantized, precision: str) -> dict[str, SavedStandIn]:
        return {
            str(saved[entry]): SavedStandIn(
                name=quick.name, graph=writer.add(quick.saved, f"{quick.name}-{precision}")
            )
            for entry, quick in networks.items()
            if isinstance(quick.saved, Path)
        }

    stages = [
        SavedStage(
            voters=tuple(map(list(voters).index, stage.sum_rule.weights)),
            fusion=fusion(stage.sum_rule),
            stop_above=stage.stop_above,
            share=stage.share,
        )
        for stage in fitted.fusion.stages
    ]
    return Manifest(
        classes=data.dataset.classes,
        ordered=data.dataset.ordered,
        preprocessing=data.preprocessing,
        aggregator=data.aggregator,
        members=tuple(members[: len(fitted.members)]),
        fusion=fusion(fitted.fusion.sum_rule),
        stages=tuple(stages),
        scouts=tuple(members[len(fitted.members) :]),
        bags=fitted.bags,
        cutoff=fitted.cutoff,
        review_below=fitted.fusion.review_below,
        novelty=SavedNovelty(
            extractors=tuple(saved[extractor.entry] for extractor in fitted.novelty_extractors),
            graph=writer.add(scratch / "novelty.onnx", "novelty"),
            above=fitted.novelty.above,
        ),
        int8=stand_ins(fitted.quantized, "int8"),
        float16=stand_ins(fitted.halved, "float16"),
        weights=writer.weights,
        files=writer.files,
        training=training,
    )


def _verify(model: Ensemble, fitted: FittedEnsemble) -> None:
    voters, fusion = {**fitted.members, **fitted.scouts}, fitted.fusion
    tiles = extract_all(fitted.data.probes.images, model.manifest.preprocessing, model.extractors)
    features = model.aggregate([Extracted("", each) for each in tiles])
    scores = model.stages.score(range(len(voters)), dict(enumerate(features)))
    expected = {member: trained.probe_scores for member, trained in voters.items()}
    for number, (member, source) in enumerate(expected.items()):
        require_agreement(scores[number], source, member.name)
    rules = [*(stage.sum_rule for stage in fusion.stages), fusion.sum_rule]
    for stage, rule in zip(model.stages.all, rules, strict=True):
        fused = model.stages.fuse(stage, scores)
        require_agreement(fused, rule.probabilities(expected), "the fusion")


def _record(fitted: FittedEnsemble, runtime: Runtime, hints: Hints) -> Training:
    data, dataset, names = fitted.data, fitted.data.dataset, fitted.recipe.names()
    likenesses = (f.likeness for each in (dataset, *data.pretraining) for f in each.facts)
    found = dataset.groups_option if dataset.groups_were_found else None
    voters = [names[member] for member in fitted.members]
    picked = names[fitted.fusion.best_member]
    first = data.first.manifest if data.first else None
    licences = _licences(Recipe(parts=tuple(fitted.members)), runtime)
    return Training(
        recipe=fitted.recipe.model_dump(mode="json"),
        seed=data.seed,
        images_per_class=dataset.class_sizes,
        groups=dataset.group_count,
        grouping=dataset.grouping,
        groups_option=None if dataset.groups_were_found else dataset.groups_option,
        groups_found=found and hash_option(found),
        label_column=hints.label_column or hints.precedent.label_column,
        channels=hints.channels or hints.precedent.channels,
        digests=fingerprints_of(
            [*likenesses, *slide_likenesses(dataset.images).values()],
            beside=(first.training.digests if first else None) or "",
        ),
        two_rounds=bool(data.pretraining),
        held_out=fitted.metrics.for_manifest(voters, picked, fitted.novelty.false_alarms),
        votes={names[member]: count for member, count in fitted.fusion.votes.items()},
        shortened=tuple(names[m] for m, trained in fitted.members.items() if trained.shortened),
        left_out={names[member]: reason for member, reason in fitted.left_out.items()},
        versions={name: version(name) for name in _LIBRARIES} | {"onnxruntime": RUNTIME_VERSION},
        licences=first.training.licences if first else licences,
        adapted_from=first.id if first else None,
    )


def _licences(recipe: Recipe, runtime: Runtime) -> dict[str, str | None]:
    """Name each set of weights once, however many members start from it."""
    networks = {(network.topology, network.weights): network for network in recipe.networks}
    names = [
        n.network_name + (f" weights={n.settings['weights']}" if n.weights else "")
        for n in networks.values()
    ]
    return dict(zip(numbered(names), (n.licence(runtime) for n in networks.values()), strict=True))
