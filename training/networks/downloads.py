"""Pretrained files, from the cache if they are there: only a missing file touches the network."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlparse

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, RemoteEntryNotFoundError

from ...system.errors import RecipeError


def from_hub(repository: str, filenames: Sequence[str]) -> Path:
    """Return the first of these files that `owner/name` or `owner/name@revision` holds."""
    name, _, revision = repository.partition("@")
    place: dict[str, Any] = {"repo_id": name, "revision": revision or None}
    try:
        for filename in filenames:
            cached = huggingface_hub.try_to_load_from_cache(**place, filename=filename)
            if isinstance(cached, str):
                return Path(cached)
        for filename in filenames:
            # No call takes this setting, and its environment variable is read only on import.
            private = patch.object(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
            with private, suppress(RemoteEntryNotFoundError):
                return Path(huggingface_hub.hf_hub_download(**place, filename=filename))
        raise FileNotFoundError(f"it holds no {' or '.join(filenames)}")
    except GatedRepoError as error:
        raise RecipeError(
            f"{name} is gated: its publisher decides who may download it. Ask for access at "
            f"https://huggingface.co/{name}. Once it is granted, run `hf auth login` with a token "
            "of that account that may read gated repositories, and try again."
        ) from error
    except Exception as error:  # The hub, its HTTP client and the disk share no narrower base.
        raise _unreachable(f"{repository} from Hugging Face", error) from error


def from_url(url: str) -> Path:
    """Return the file in PyTorch's cache, checked on download against the hash in its name."""
    from torch import hub

    file = Path(hub.get_dir(), "checkpoints", Path(urlparse(url).path).name)
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            hub.download_url_to_file(url, str(file), *hub.HASH_REGEX.findall(file.name)[:1])
        return file
    except (OSError, RuntimeError) as error:
        raise _unreachable(url, error) from error


def _unreachable(source: str, error: Exception) -> RecipeError:
    reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
    return RecipeError(
        f"Cannot download {source}: {reason}. Try again with a connection, or fetch the weights "
        "on another machine and name that file as `weights` in a recipe."
    )
