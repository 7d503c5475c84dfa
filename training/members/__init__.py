"""The kinds of member. A new one is a subclass of `Member`, and a line in this table."""

from .base import Member
from .cnn.member import CnnMember
from .svm.adapted import AdaptedMember
from .svm.encoder import EncoderMember
from .svm.member import DescriptorMember, FrozenMember, JointMember

KINDS: tuple[type[Member], ...] = (
    DescriptorMember,
    FrozenMember,
    EncoderMember,
    JointMember,
    AdaptedMember,
    CnnMember,
)
"""From the cheapest to the dearest."""

PARSING_ORDER = sorted(
    (kind for kind in KINDS if kind is not AdaptedMember), key=lambda kind: kind is CnnMember
)
"""Those that recipes name. The first that knows a name takes it, and nearly any is a topology's."""


def cost_rank(member: Member) -> int:
    return next(rank for rank, kind in enumerate(KINDS) if isinstance(member, kind))
