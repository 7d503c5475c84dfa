"""What a recipe may name. Importing this module loads neither torch nor timm."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HF_HUB = "hf-hub:"
LOCAL_DIR = "local-dir:"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
"""What a folder or a repository calls its weights, in order of preference."""


def local_folder(topology: str) -> Path | None:
    return Path(topology.removeprefix(LOCAL_DIR)) if topology.startswith(LOCAL_DIR) else None


@dataclass(frozen=True)
class Architecture:
    """A topology's default weights, by timm's or torchvision's name and licence."""

    weights: str
    licence: str | None
    summary: str


_APACHE = "Apache-2.0"
_BSD = "BSD-3-Clause"

TOPOLOGIES: dict[str, Architecture] = {
    "resnet18": Architecture("resnet18.tv_in1k", _BSD, "Small residual network, quick to tune"),
    "efficientnet_b0": Architecture(
        "efficientnet_b0.ra_in1k", _APACHE, "Compact network of depthwise convolutions"
    ),
    "mobilenetv3": Architecture(
        "mobilenetv3_large_100.ra_in1k", _APACHE, "A cheap network to score"
    ),
    "mobilenetv3_small": Architecture(
        "mobilenetv3_small_100.lamb_in1k", _APACHE, "The cheapest network to score"
    ),
    "convnext_tiny": Architecture(
        "convnext_tiny.fb_in22k_ft_in1k", _APACHE, "Modern CNN, pretrained on ImageNet-22k"
    ),
    "dinov2_small": Architecture(
        "vit_small_patch14_dinov2.lvd142m", _APACHE, "Self-supervised vision transformer"
    ),
    "alexnet": Architecture(
        "AlexNet_Weights.IMAGENET1K_V1", None, "Five convolutions, three dense layers"
    ),
    "googlenet": Architecture(
        "GoogLeNet_Weights.IMAGENET1K_V1", None, "The first Inception network"
    ),
    "vgg16": Architecture("vgg16.tv_in1k", _BSD, "13 plain convolutions, three dense layers"),
    "vgg19": Architecture("vgg19.tv_in1k", _BSD, "16 plain convolutions, three dense layers"),
    "resnet50": Architecture("resnet50.tv_in1k", _BSD, "Residual network of 50 layers"),
    "resnet101": Architecture("resnet101.tv_in1k", _BSD, "Residual network of 101 layers"),
    "inception_v3": Architecture(
        "inception_v3.tv_in1k", _APACHE, "Inception with factorised convolutions"
    ),
    "inception_resnet_v2": Architecture(
        "inception_resnet_v2.tf_in1k", _APACHE, "Inception with residual connections"
    ),
}


@dataclass(frozen=True)
class Encoder:
    """A foundation encoder, as its model card describes it."""

    source: str
    licence: str | None = None
    summary: str = ""
    topology: str | None = None
    """timm's name, where the source's config.json is not enough or lies behind a gate."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """For `timm.create_model`, in which `swiglu` stands for that kind of hidden layer."""
    patch_mean: bool = False
    """Whether the mean of the patch tokens follows the class token."""


def _vit(
    mean: tuple[float, ...] = (0.485, 0.456, 0.406),
    std: tuple[float, ...] = (0.229, 0.224, 0.225),
    **arguments: object,
) -> dict[str, Any]:
    intake = {"input_size": (3, 224, 224), "mean": mean, "std": std}
    return {"img_size": 224, "init_values": 1e-5, "pretrained_cfg_overlay": intake, **arguments}


_NON_COMMERCIAL = "CC-BY-NC-ND-4.0"
_OWKIN = "Owkin non-commercial licence"

ENCODERS: dict[str, Encoder] = {
    "uni": Encoder(
        "hf-hub:MahmoodLab/UNI",
        _NON_COMMERCIAL,
        "Pathology, ViT-L; gated",
        "vit_large_patch16_224",
        _vit(),
    ),
    "uni2-h": Encoder(
        "hf-hub:MahmoodLab/UNI2-h",
        _NON_COMMERCIAL,
        "Pathology, ViT-H; gated",
        "vit_giant_patch14_224",
        _vit(
            embed_dim=1536,
            depth=24,
            num_heads=24,
            mlp_ratio=5.33334,
            swiglu=True,
            reg_tokens=8,
            no_embed_class=True,
        ),
    ),
    "virchow": Encoder(
        "hf-hub:paige-ai/Virchow",
        _APACHE,
        "Pathology, ViT-H; gated",
        "vit_huge_patch14_224",
        _vit(mlp_ratio=5.3375, swiglu=True),
        patch_mean=True,
    ),
    "virchow2": Encoder(
        "hf-hub:paige-ai/Virchow2",
        _NON_COMMERCIAL,
        "Pathology at several magnifications, ViT-H; gated",
        "vit_huge_patch14_224",
        _vit(mlp_ratio=5.3375, swiglu=True, reg_tokens=4),
        patch_mean=True,
    ),
    "h-optimus-0": Encoder(
        "hf-hub:bioptimus/H-optimus-0",
        _APACHE,
        "Pathology, ViT-g; gated",
        "vit_giant_patch14_reg4_dinov2",
        _vit(mean=(0.707223, 0.578729, 0.703617), std=(0.211883, 0.230117, 0.177517)),
    ),
    "prov-gigapath": Encoder(
        "hf-hub:prov-gigapath/prov-gigapath",
        f"{_APACHE}; its card allows research only",
        "Pathology, ViT-g; gated",
        "vit_giant_patch14_dinov2",
        _vit(patch_size=16),
    ),
    "phikon": Encoder("hf-hub:owkin/phikon", _OWKIN, "Pathology, ViT-B"),
    "phikon-v2": Encoder("hf-hub:owkin/phikon-v2", _OWKIN, "Pathology, ViT-L"),
    "dinov2-small": Encoder("hf-hub:facebook/dinov2-small", _APACHE, "Photographs, ViT-S"),
    "dinov2-base": Encoder("hf-hub:facebook/dinov2-base", _APACHE, "Photographs, ViT-B"),
    "dinov2-large": Encoder("hf-hub:facebook/dinov2-large", _APACHE, "Photographs, ViT-L"),
    "dinov2-giant": Encoder("hf-hub:facebook/dinov2-giant", _APACHE, "Photographs, ViT-g"),
}


def find_encoder(name: str) -> Encoder | None:
    """Look a short name up, or a source. A listed repository is built as under its short name."""
    if not name.startswith((HF_HUB, LOCAL_DIR)):
        return ENCODERS.get(name.lower().replace("_", "-"))
    listed = {encoder.source.lower(): encoder for encoder in ENCODERS.values()}
    return replace(listed.get(name.partition("@")[0].lower(), Encoder(name)), source=name)


@dataclass(frozen=True)
class Layer:
    """A class in `pooling`, as `module:name`, which is imported only when it is built.

    It is given its `options`, and those of these that it takes: the `window` to pool, the maps'
    `channels` and `size`, whether they may be `signed`, and for a whole head `block` and `classes`.
    """

    path: str
    summary: str
    options: Mapping[str, object] = field(default_factory=dict)
    averaged: bool = False
    """Whether it gives maps, of which a head takes the mean."""


# These pool a small window or a whole map alike.
_WINDOW_POOLINGS: dict[str, Layer] = {
    "avg": Layer("soft:AveragePool", "The mean"),
    "max": Layer("soft:MaxPool", "The largest value"),
    "mixed": Layer("soft:MixedPool", "A learned blend of max and mean"),
    "gated": Layer("soft:GatedPool", "A blend of max and mean that depends on the values"),
    "gem": Layer("soft:GeneralizedMeanPool", "Generalised mean with a learned power"),
    "lse": Layer("soft:LogSumExpPool", "Log-sum-exp with a learned sharpness"),
    "topk": Layer("soft:TopKPool", "The mean of the largest third"),
    "stochastic": Layer("stochastic:StochasticPool", "One value, drawn in proportion to its size"),
    "s3": Layer("stochastic:S3Pool", "Local maxima at randomly drawn rows and columns"),
    "max-dropout": Layer("stochastic:MaxDropoutPool", "The largest value that survives dropout"),
    "avg-dropout": Layer("stochastic:AverageDropoutPool", "The mean after dropout"),
    "rank": Layer("stochastic:RankPool", "One value, drawn by its rank"),
    "fractional": Layer(
        "stochastic:FractionalMaxPool", "Local maxima at random, uneven steps", averaged=True
    ),
    "dpp": Layer("weighted:DetailPreservingPool", "A mean that favours values that stand out"),
    "lip": Layer("weighted:LocalImportancePool", "A mean under weights from a small network"),
}

# These may take the place of a network's first local pooling.
LOCAL_POOLINGS: dict[str, Layer] = {
    **_WINDOW_POOLINGS,
    "strided": Layer("weighted:StridedConvolution", "A convolution with a stride"),
}

# These go between the last stage and the global pooling.
BLOCKS: dict[str, Layer] = {
    "a2": Layer("attention:DoubleAttention", "Double attention"),
    "cbam": Layer("attention:CbamModule", "Channel and spatial attention"),
}

_VOTES = "Each class pools over its activation map"

GLOBAL_POOLINGS: dict[str, Layer] = {
    **_WINDOW_POOLINGS,
    "s3": Layer("stochastic:GlobalS3Pool", LOCAL_POOLINGS["s3"].summary),
    "bilinear": Layer("higher_order:BilinearPool", "Matrix square root of the second moments"),
    "gmp": Layer("higher_order:GeneralizedMaxPool", "The vector equally like every position"),
    "netvlad": Layer("higher_order:NetVladPool", "Residuals from learned cluster centres"),
    **{
        name: Layer(one.path, f"{one.summary}, then the mean", averaged=True)
        for name, one in BLOCKS.items()
    },
    "spp": Layer("spatial:PyramidPool", "Maxima over a pyramid of 3 x 3, 2 x 2 and 1 x 1 grids"),
    "roi": Layer("spatial:PyramidPool", "Maxima over one 2 x 2 grid", {"grids": [(2, 2)]}),
    "concentric": Layer("spatial:ConcentricPool", "Means over three rings about the centre"),
    "sp-avg": Layer("superpixel:SuperpixelAveragePool", "The mean of each superpixel"),
    "sp-max": Layer("superpixel:SuperpixelMaxPool", "The maximum of each superpixel"),
    "sp-smooth": Layer("superpixel:SuperpixelSmoothPool", "The smoothest point of each superpixel"),
    "cam": Layer("cam:CamHead", f"{_VOTES}; the strongest vote counts", {"join": "max"}),
    "cam-sum": Layer("cam:CamHead", f"{_VOTES}; the votes are added", {"join": "sum"}),
    "ti": Layer("invariant:TurnInvariantHead", "The largest mean over a tile's four quarter turns"),
}

# The one pooling that belongs to a topology, and so cannot be put on cached maps.
NATIVE = "native"

POOLINGS: dict[str, str] = {
    **{name: layer.summary for name, layer in GLOBAL_POOLINGS.items()},
    NATIVE: "The topology's own head, with any pretrained dense layers",
}
