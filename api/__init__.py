"""Train, judge and serve an ensemble classifier for bioimages, with no tuning.

    import bioensemble

    model = bioensemble.train("my-images", "my-model", preset="fast")
    scores = model.predict("new-images").to_pandas()

Each name is loaded when it is first used, so scoring never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .estimators import DescriptorTransformer, EnsembleClassifier
    from .models import Ensemble, Prediction, Predictions
    from .system.errors import BioensembleError
    from .training.data.findings import check
    from .training.distillation.distiller import distill
    from .training.evaluation.crossval import crossval
    from .training.evaluation.evaluate import evaluate
    from .training.evaluation.set_cutoff import set_cutoff
    from .training.trainer import train

    __version__: str

__all__ = [
    "BioensembleError",
    "DescriptorTransformer",
    "Ensemble",
    "EnsembleClassifier",
    "Prediction",
    "Predictions",
    "__version__",
    "check",
    "crossval",
    "distill",
    "evaluate",
    "set_cutoff",
    "train",
]

_HOMES = {
    "BioensembleError": ".system.errors",
    **dict.fromkeys(["DescriptorTransformer", "EnsembleClassifier"], ".estimators"),
    **dict.fromkeys(["Ensemble", "Prediction", "Predictions"], ".models"),
    **{name: f".training.evaluation.{name}" for name in ("crossval", "evaluate", "set_cutoff")},
    "check": ".training.data.findings",
    "distill": ".training.distillation.distiller",
    "train": ".training.trainer",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .system.calls import library_call

        load = library_call(lambda: getattr(import_module(_HOMES[name], __name__), name))
        return globals().setdefault(name, load())
