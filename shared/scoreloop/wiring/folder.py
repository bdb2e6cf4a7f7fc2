"""The ports of a laptop: a folder for state and warehouse, and a queue in this process for the bus."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from scoreloop.adapters.google.clients import Clients
from scoreloop.adapters.google.identity import GoogleIdentity
from scoreloop.adapters.google.storage import BucketDatasets
from scoreloop.adapters.local.cache import SqliteCache
from scoreloop.adapters.local.services import LocalFiles, NoMonitor, QueueBus
from scoreloop.adapters.local.store import FolderStore
from scoreloop.adapters.local.warehouse import FolderWarehouse
from scoreloop.core.topology import LEDGER_TABLE, WATCH_TABLE
from scoreloop.ports import Ports
from scoreloop.wiring.controls import LiveControls


class Folder:
    def __init__(
        self, path: Path, functions: Mapping[str, Callable[..., Any]] | None = None, project: str | None = None
    ) -> None:
        self.path = path.expanduser().resolve()
        self.store = FolderStore(self.path / "state")
        # Beside the folders that are kept out of Git, so that a commit can take them to CI.
        self.pins = FolderStore(self.path / "pinned")
        self.warehouse = FolderWarehouse(self.path / "warehouse")
        self.ledger_table = FolderWarehouse(self.warehouse.root / LEDGER_TABLE)
        self.watch_table = FolderWarehouse(self.warehouse.root / WATCH_TABLE)
        self.bus = QueueBus()
        clients, identity = Clients(project), GoogleIdentity()
        self.ports = Ports(
            store=self.store,
            bus=self.bus,
            warehouse=self.warehouse,
            datasets=LocalFiles(BucketDatasets(clients)),
            monitor=NoMonitor(),
            cache=SqliteCache(self.store.root / "replies.sqlite"),
            identity=identity,
            controls=LiveControls(clients, identity),
            ledger_table=self.ledger_table,
            watch_table=self.watch_table,
            pins=self.pins,
            functions=functions or {},
        )

    def keep_out_of_git(self) -> None:
        """These folders hold users' prompts, and usually lie inside a checkout."""
        for folder in (self.store, FolderStore(self.warehouse.root)):
            if folder.read(".gitignore") is None:
                folder.create(".gitignore", b"*\n")
