"""Drift and watches from Python."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from scoreloop.core.config import DEFAULT_HOME, Config, ConfigSource, load_config
from scoreloop.core.drift import DataProfile, Drift
from scoreloop.core.errors import BadInput, listed, unknown
from scoreloop.core.nested import name_key
from scoreloop.core.readings import Reading
from scoreloop.core.source_config import PathLike, addresses_of
from scoreloop.core.topology import project_or_default
from scoreloop.datasets.columns import is_known
from scoreloop.datasets.objects import object_source
from scoreloop.datasets.shaping import unpacked
from scoreloop.datasets.source import Block, named_blocks
from scoreloop.datasets.times import time_in
from scoreloop.ports import Ports
from scoreloop.reports.files import check_destination, replacing
from scoreloop.sources import Sources
from scoreloop.watch.drifting import drift_from
from scoreloop.watch.profiling import profile_of
from scoreloop.wiring.folder import Folder

PROFILE = ".profile"
Time = datetime | str | None


def drift(
    baseline: Any,
    current: Any,
    *,
    ignore: str | Sequence[str] = (),
    profile_out: PathLike | None = None,
    report: PathLike | None = None,
    project: str | None = None,
    config: ConfigSource = None,
    home: PathLike = DEFAULT_HOME,
) -> Drift:
    """Each side is a dataset as `evaluate` takes it. The baseline may also be a file that `profile_out` has written."""
    ports, loaded = Folder(Path(home), project=project_or_default(project)).ports, load_config(config)
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)
    for path, ending in ((profile_out, PROFILE), (report, ".html")):
        if path:
            check_destination(Path(path), [ending])
    if [name.endswith(PROFILE) for name in addresses_of(baseline)] == [True]:
        profile = _read_profile(ports, addresses_of(baseline)[0])
    else:
        profile = profile_of(_blocks(ports, loaded, baseline), ignored)
    if not profile.features:
        raise BadInput(f"the baseline has no column to compare, only {listed(profile.left_out)}")
    found = drift_from(profile, _blocks(ports, loaded, current, [one.column for one in profile.features]), ignored)
    if all(one.status == "missing" for one in found.features.values()):
        raise BadInput(
            f"the two have no column in common: {listed(found.features, 5)} against {listed(found.new_columns, 5)}"
        )
    if profile_out:
        with replacing(Path(profile_out)) as file:
            file.write(profile.to_bytes())
    if report:
        from scoreloop.reports.report import drift_report

        with replacing(Path(report)) as file:
            file.write(drift_report(found).encode())
    return found


def _read_profile(ports: Ports, address: str) -> DataProfile:
    with ports.datasets.open(address, None) as file:
        try:
            return DataProfile.model_validate_json(file.read())
        except ValueError:
            raise BadInput(f"{address} is not a profile that this release can read") from None


def _blocks(ports: Ports, config: Config, data: Any, expected: Sequence[str] = ()) -> Iterator[Block]:
    """The `expected` columns tell a header from a title above it."""
    addresses, names = addresses_of(data), set(map(name_key, expected))
    sources = Sources(ports, config, lambda name: name_key(name) in names or is_known(name, {}), typed=True)
    source, is_empty = unpacked(sources.source(addresses) if addresses else object_source(data)), True
    for block in named_blocks(source):
        is_empty = False
        yield block
    if is_empty:
        raise BadInput(f"{source.name}: empty; it has no rows")


def watch_now(
    name: str | None = None,
    *,
    since: Time = None,
    until: Time = None,
    project: str | None = None,
    config: ConfigSource = None,
    home: PathLike = DEFAULT_HOME,
) -> list[Reading]:
    """Read a watch's due windows, or with `since` past ones, into the home. It starts no remedy and tells nobody."""
    from scoreloop.state.watches import cursor_of
    from scoreloop.watch.advance import Watcher
    from scoreloop.wiring.following import run_here

    loaded, project = load_config(config), project_or_default(project)
    if name not in loaded.watches and (name or len(loaded.watches) != 1):
        raise (
            unknown("watch", name, loaded.watches)
            if name
            else BadInput(f"name a watch; the config has {listed(loaded.watches) or 'none'}")
        )
    name, folder = name or next(iter(loaded.watches)), Folder(Path(home), project=project)
    start, end = (
        None if time is None else time_in(str(time).strip(), option)
        for time, option in ((since, "since"), (until, "until"))
    )
    if end and not (start and start < end):
        raise BadInput("`until` needs an earlier `since`")
    folder.keep_out_of_git()
    watcher, found = Watcher(folder.ports, loaded, name, project), []
    for reading in (
        watcher.look_back(start, end or folder.ports.now())
        if start
        else watcher.catch_up(cursor_of(folder.store, name))
    ):
        found.append(reading)
        run_here(folder, loaded, project)
    return found
