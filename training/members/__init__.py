"""The kinds of member. A new one is a subclass of `Member`, and a line in this table."""

from .base import Member
from .cnn.member import CnnMember
from .svm.encoder import EncoderMember
from .svm.member import DescriptorMember, FrozenMember, JointMember

KINDS: tuple[type[Member], ...] = (
    DescriptorMember,
    FrozenMember,
    EncoderMember,
    JointMember,
    CnnMember,
)
"""From the cheapest to the dearest."""

PARSING_ORDER = sorted(KINDS, key=lambda kind: kind is CnnMember)
"""The first that knows a name takes it. Nearly any name could be a topology's."""


def cost_rank(member: Member) -> int:
    return next(rank for rank, kind in enumerate(KINDS) if isinstance(member, kind))
