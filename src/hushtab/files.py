"""Writing files so that they appear whole or not at all, and never in place of what cannot be made again."""

import errno
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hushtab.errors import InputError

Location = str | os.PathLike[str]

RELEASE_BYTES = 4 * 2**20  # room for nearly any release, claimed before its budget is spent
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LONGEST_HEADER = 2**26
_SNIFFED_BYTES = 2**16


@contextmanager
def whole_file(path: Location, *, overwrite: bool, reserve: int = 0) -> Iterator[Path]:
    """Yields a temporary path to write to, which becomes `path` if the block succeeds.

    A path that cannot take `reserve` bytes is refused on entry, so enter before doing costly work.
    A file that is replaced keeps its permissions. A ledger or a release is never replaced.
    """
    path = Path(path)
    try:
        with suppress(FileNotFoundError):
            path.lstat()  # the draft has another name, so nothing else would try this one before the end
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path} already exists, and is never overwritten. Choose another name.")
    _refuse_ledger_or_release(path)
    place = Path(os.path.realpath(path))  # a link stays a link
    draft = place.parent / f".hushtab-{secrets.token_hex(6)}.part"
    old = place.stat() if place.exists() else None
    try:
        _start(draft, path, reserve, is_private=old is not None)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if old:
            _copy_permissions(old, draft)
        if overwrite:
            _refuse_ledger_or_release(path)  # long work leaves time for one to appear
            draft.replace(place)
        else:
            _publish_new(draft, path)
    except OSError as error:
        if error.filename == str(draft) or (error.errno in _NO_ROOM and not error.filename):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def refuse_to_replace(
    output: Location, *inputs: Location | None, suffix: str | None = None, mark: str | None = None
) -> None:
    """Refuses an output that is one of the inputs, or that is a file of another kind than will be written.

    A file is of that kind if it is empty, has the `suffix`, or starts as the regular expression `mark` says.
    An input of "-" is whatever standard input was redirected from.
    """
    output = Path(output)
    if not (start := _first_bytes(output, _SNIFFED_BYTES)):
        return
    if any(given is not None and is_same_file(output, given) for given in inputs):
        raise InputError(f"{output} is one of this command's inputs, and would be lost. Choose another name.")
    if output.suffix.lower() != suffix and not (mark and re.match(mark.encode(), start)):
        raise InputError(f"{output} holds something else, and would be lost. Choose another name.")


def refuse_to_replace_report(folder: Path, stem: str, *inputs: Location | None) -> None:
    """The same for a report's page and its JSON."""
    for suffix in (".html", ".json"):
        refuse_to_replace(folder / f"{stem}{suffix}", *inputs, suffix=suffix)


def is_same_file(one: Location, other: Location) -> bool:
    """By another path too, or redirected to standard input."""
    paths = [os.fsdecode(one), os.fsdecode(other)]
    if paths == ["-", "-"]:
        return True
    try:
        found = [os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat() for path in paths]
    except (OSError, ValueError, AttributeError):  # reading it will say what is wrong
        return False
    return os.path.samestat(*found)


def _refuse_ledger_or_release(path: Path) -> None:
    """Goes by the contents, as either may have any name. SQLite deletes a file named as its journal."""
    if _is_ledger(path) or _is_ledger(Path(str(path).removesuffix("-journal").removesuffix("-wal"))):
        raise InputError(f"{path} is a ledger, or part of one, and would be lost. Choose another name.")
    if path.is_file() and (path.suffix == ".hush" or _is_release(path)):
        raise InputError(f"{path} is a release, and would be lost. Choose another name.")


def _is_ledger(path: Path) -> bool:
    return _first_bytes(path, 16) == b"SQLite format 3\0"


def _is_release(path: Path) -> bool:
    """A safetensors file with our manifest, or a PrivTab bundle, which is PyTorch's kind of zip file."""
    start = _first_bytes(path, 512)
    if start.startswith(b"PK\x03\x04"):
        return b"/data.pkl" in start
    length = int.from_bytes(start[:8], "little")
    return start[8:9] == b"{" and length < _LONGEST_HEADER and b'"hushtab":' in _first_bytes(path, 8 + length)


def _first_bytes(path: Path, count: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


def _start(draft: Path, path: Path, reserve: int, *, is_private: bool) -> None:
    try:
        draft.touch(0o600 if is_private else 0o666, exist_ok=False)
        draft.write_bytes(bytes(reserve))
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists, is writable and has room."
        ) from error


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if sys.platform != "win32" and draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # they were meant for another group
    draft.chmod(mode)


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
