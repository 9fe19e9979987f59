"""The sizes that a PrivTab network may choose, and those that it may not."""

from dataclasses import astuple, dataclass

from hushtab.errors import InputError

PRIVATE_LAYERS = 3
POST_LAYERS = 2
STATES = PRIVATE_LAYERS + POST_LAYERS
HEADS = 4  # of ordinary attention; private attention has one
MAX_CLASSES = 10
LABEL_WIDTH = 10
_LARGEST = 1024  # so that a file cannot ask for a network that fills the memory


@dataclass(frozen=True)
class Sizes:
    features: int  # F: input slots
    width: int  # D: channels of a token or a latent
    latents: int  # M
    hidden: int  # W: units inside each feed-forward network

    def __post_init__(self) -> None:
        if (
            not all(type(size) is int and 1 <= size <= _LARGEST for size in astuple(self))
            or self.width % HEADS
        ):
            raise InputError(
                f"PrivTab's sizes lie between 1 and {_LARGEST}, and its width is a multiple of {HEADS}."
            )

    def refuse_too_large(self, features: int, classes: int) -> None:
        if features > self.features or classes > MAX_CLASSES:
            raise InputError(
                f"PrivTab takes at most {self.features} feature columns and {MAX_CLASSES} classes, and this "
                f"table has {features} and {classes}. Use the steered method (--method steered)."
            )


PAPER = Sizes(features=120, width=256, latents=128, hidden=512)
