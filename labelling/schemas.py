"""What the page sends and gets."""

from typing import Literal

from pydantic import Field

from ..system.schema import Schema
from .accuracy import Accuracy
from .stopping import Advice

Kind = Literal["varied", "doubtful", "random", "similar", "suspects", "labelled", "unsure", "these"]


class Said(Schema):
    """With no label and no doubt, it takes an answer back."""

    label: str = ""
    unsure: bool = False
    rechecked: bool = False


class Labelling(Said):
    id: str
    only_if: Said | None = None


class Labels(Schema):
    changes: tuple[Labelling, ...]


class ClassChange(Schema):
    """Without `old` a class is made, and without `new` it is removed."""

    old: str | None = None
    new: str | None = None


class OfferAnswer(Schema):
    take: bool


class Wish(Schema):
    """For a batch. `next` leaves the choice to the session, which ends with the suspects."""

    kind: Literal["next", "random", "similar", "suspects", "labelled", "unsure", "these"] = "next"
    ids: tuple[str, ...] = ()
    """What `similar` ones are like, or what `these` are."""
    label: str | None = None
    """The one class of `labelled` ones."""
    skipped: tuple[str, ...] = ()


class View(Schema):
    channel: tuple[int, ...] = ()
    """Those to show, from 0. Default: all."""
    black: float = Field(default=0, ge=0, le=255)
    white: float = Field(default=255, ge=0, le=255)
    surroundings: bool = False


class Card(Said):
    id: str
    title: str
    guess: str | None = None
    warning: str | None = None


class Batch(Schema):
    kind: Kind
    cards: tuple[Card, ...]
    total: int | None = None
    """Of a list that has an end."""


class ClassState(Schema):
    name: str
    colour: str
    count: int


class OfferState(Schema):
    source: str
    classes: tuple[str, ...]


class State(Schema):
    table: str
    table_id: str
    revision: str
    noun: str
    has_surroundings: bool
    channels: tuple[str, ...]
    classes: tuple[ClassState, ...]
    total: int
    labelled: int
    unsure: int
    prepared: int
    """With those that cannot be used."""
    unusable: int
    first_fault: str | None
    trouble: str | None
    """Why the preparation has stopped."""
    warning: str | None
    """Why these samples alone cannot be trained on."""
    offer: OfferState | None
    command: str


class Outlook(Schema):
    accuracy: Accuracy
    advice: Advice
