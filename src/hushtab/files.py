"""Writing files so that they appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hushtab.errors import InputError


@contextmanager
def whole_file(path: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yields a temporary path to write to, which becomes `path` if the block succeeds.

    A path that cannot be written is refused on entry, so enter before doing costly work.
    """
    path = Path(path)
    draft = path.parent / f".hushtab-{secrets.token_hex(6)}.part"
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path} already exists, and is never overwritten. Choose another name.")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists and is writable."
        ) from error
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if overwrite:
            draft.replace(path)
        else:
            _publish_new(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _publish_new(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # unlike a rename, this fails if the name is taken
    except OSError:
        if not os.path.lexists(path):  # a file system without hard links
            draft.rename(path)
            return
        spare = path.with_stem(f"{path.stem}-{secrets.token_hex(3)}")
        draft.rename(spare)
        raise InputError(f"{path} appeared meanwhile, so the result was saved as {spare} instead.") from None
