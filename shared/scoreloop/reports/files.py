"""Writing a file that a user has named."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from scoreloop.core.errors import BadInput, Unavailable


def check_destination(path: Path, endings: Collection[str]) -> None:
    """Before the run, so that a typing mistake does not cost its time."""
    if path.suffix.lower() not in endings:
        raise BadInput(f"{path}: its name must end in {', '.join(endings)}")
    if not path.parent.is_dir() or path.is_dir():
        raise BadInput(f"{path}: {'is a folder' if path.is_dir() else 'its folder does not exist'}")


def check_new(path: Path, endings: Collection[str]) -> None:
    check_destination(path, endings)
    if path.exists():
        raise BadInput(f"{path} exists, and may hold people's work; give another name")


@contextmanager
def replacing(path: Path, run_id: str | None = None) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    unfinished = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(path)
    except OSError as error:
        raise Unavailable(
            f"cannot write {path}: {error.strerror}" + f"; run {run_id} is stored" * bool(run_id)
        ) from error
    finally:
        unfinished.unlink(missing_ok=True)
