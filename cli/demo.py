"""The `demo` command: the whole job, from training to an HTTP request, with no data set."""

from pathlib import Path
from typing import Annotated

import typer

from ..system.errors import OutputError
from . import parameters as p
from .explain import explain
from .score import evaluate, predict
from .terminal import say
from .train import train

_MEMBERS = "resnet18:gem,mobilenetv3,frozen:resnet18,ltp,lbp"
_KIND = "description of the demo"
_NEXT = """
Now try your own images, with a sub-folder for each class:

  bioensemble check my-images
  bioensemble train my-images -o my-model --preset fast
  bioensemble predict my-model new-images -o scores.csv
  bioensemble serve my-model"""


def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A new folder, for the images and the results.")
    ] = Path("bioensemble-demo"),
    images_only: Annotated[
        bool, typer.Option("--images-only", help="Only write the images, as for the tutorial.")
    ] = False,
    device: p.Device = None,
) -> None:
    """Train, score and serve on sample micrographs, in a few minutes.

    bioensemble demo
    bioensemble demo tutorial --images-only
    """
    from ..service.local import running_service, serve_command
    from ..system.atomic import naming_full_disk
    from ..training.metrics.digits import Digits
    from .demo_data import ABOUT, write_tiles

    _claim(folder, ABOUT)
    say(ABOUT)
    images, model = folder / "images", folder / "model"
    with naming_full_disk(images):
        write_tiles(images)
    if images_only:
        say(f"Wrote the images in {images}")
        return

    say("1. Train fine-tuned networks, a frozen network and descriptors")
    train(images / "train", model, members=_MEMBERS, epochs=4, device=device)
    say("\n2. Score a folder, and compare with the truth")
    predict(model, [images / "test"], folder / "scores.csv", device=device)
    evaluate(model, images / "test", folder / "evaluation", device=device)

    tile = min((images / "test" / "defocused").glob("glands-*/*.png"))
    explain(model, [tile], folder / "explained.png", device=device)

    say("\n3. Ask the service")
    with running_service(serve_command(model, device)) as client:
        reply = client.post("/predict", files={"images": (tile.name, tile.read_bytes())})
    (answer,) = reply.raise_for_status().json()["predictions"]
    confidence = Digits().percent(answer["confidence"])
    say(f"POST {reply.url} with {tile}: {answer['label']}, {confidence}")
    say(_NEXT)


def _claim(folder: Path, about: str) -> None:
    from ..system.ownership import is_recorded, publishing, require_ours

    readme = folder / "README.txt"
    if not is_recorded(readme, _KIND) and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise OutputError(f"{folder} holds other files. Name a new folder for the demo.")
    require_ours(readme, _KIND, "name a new folder for the demo")
    with publishing({readme: _KIND}) as (draft,):
        draft.write_bytes(f"The bioensemble demo\n\n{about}".encode())
