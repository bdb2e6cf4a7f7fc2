"""The store as a folder. A hard link makes a finished file appear at once, and only if its name is free."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scoreloop.core.errors import Unavailable

_UNFINISHED = ".unfinished"


def _raise_unless_absent(error: OSError) -> None:
    """A folder that cannot be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def create(self, key: str, data: bytes) -> bool:
        with self._written(key, data) as file:
            try:
                os.link(file, self.root / key)
            except FileExistsError:
                return False
            return True

    def replace(self, key: str, data: bytes) -> None:
        with self._written(key, data) as file:
            file.replace(self.root / key)

    def read(self, key: str) -> bytes | None:
        with self._disk_faults(), suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def keys(self, folder: str) -> list[str]:
        start = len(str(self.root)) + 1
        with self._disk_faults():
            walk = os.walk(self.root / folder, onerror=_raise_unless_absent)
            found = [f"{parent[start:]}/{name}" for parent, _, names in walk for name in names]
        return sorted(key.replace(os.sep, "/") for key in found if not key.endswith(_UNFINISHED))

    def first_key(self, folder: str) -> str | None:
        return next(iter(self.keys(folder)), None)

    def delete(self, key: str) -> None:
        with self._disk_faults():
            (self.root / key).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.root / folder, ignore_errors=True)

    @contextmanager
    def _written(self, key: str, data: bytes) -> Iterator[Path]:
        path = self.root / f"{key}.{secrets.token_hex(6)}{_UNFINISHED}"
        with self._disk_faults():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with path.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                yield path
            finally:
                path.unlink(missing_ok=True)

    @contextmanager
    def _disk_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"cannot use {self.root}: {error.strerror}") from error
