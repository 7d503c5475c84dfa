"""Every setting that the environment gives, as `BIOENSEMBLE_` and its name in capitals."""

import functools
import os
from pathlib import Path
from typing import Any

from pydantic import ByteSize, Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import SettingError

_PREFIX = "BIOENSEMBLE_"
_FLAG = "true or false"


class Settings(BaseSettings):
    """Each description completes the message that refuses a value. A blank one counts as unset."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, frozen=True)

    cache: Path | None = None
    """The folder for features and finished work. By default it is in your user's cache folder."""
    cache_limit: ByteSize = Field(
        default=ByteSize(20 * 10**9), description="a size with its unit, such as 50GB"
    )
    """The size, with its unit, that the cache is cut down to after a run."""
    device: str = "auto"
    """`cpu`, `cuda`, or `auto` for a GPU where one works."""
    int8: bool = Field(default=True, description=_FLAG)
    """Whether a CPU runs networks in int8, where training showed that to be safe."""
    float16: bool = Field(default=True, description=_FLAG)
    """Whether a GPU runs networks in half precision, where training showed that to be safe."""
    stop_early: bool = Field(default=True, description=_FLAG)
    """Whether the slower members are skipped where they could hardly change the answer."""
    threads: int | None = Field(default=None, ge=1, description="1 or more")
    """How many cores to use. By default, all that the process is allowed."""
    model: Path | None = None
    """The model that `bentoml serve` serves. `bioensemble serve` does not need it."""
    api_key: str = Field(
        default="", pattern="^[ -~]*$", repr=False, description="printable ASCII, as a header is"
    )
    """The key that clients of the service must send."""
    allow_no_key: bool = Field(default=False, description=_FLAG)
    """Whether the service admits other computers without a key."""

    @model_validator(mode="before")
    @classmethod
    def _trim(cls, given: dict[str, Any]) -> dict[str, str]:
        return {name: text for name, value in given.items() if (text := str(value).strip())}

    @field_validator("cache_limit", mode="before")
    @classmethod
    def _has_a_unit(cls, size: object) -> object:
        if isinstance(size, str) and size != "0" and not size[-1].isalpha():
            raise ValueError("20 is not meant as 20 bytes")
        return size


def variable(setting: str) -> str:
    return _PREFIX + setting.upper()


def settings() -> Settings:
    """Read the environment as it is at this moment."""
    return _parse(*(os.environ.get(variable(name)) for name in Settings.model_fields))


@functools.lru_cache(maxsize=1)
def _parse(*_values: str | None) -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        field = Settings.model_fields[name]
        found = f", not {fault['input']!r}" if field.repr else ""
        # Without its cause, which would show a key.
        raise SettingError(f"{variable(name)} must be {field.description}{found}.") from None
