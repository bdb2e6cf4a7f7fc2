"""Following an action to its end: on a laptop by doing its steps, and for a deployment by watching its ledger."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path

from scoreloop.announce.notices import send_notice
from scoreloop.core.addresses import project_of
from scoreloop.core.config import Config
from scoreloop.core.messages import Delivery, Pending
from scoreloop.core.topology import Deployment, Topic, project_or_default
from scoreloop.ports import Ports
from scoreloop.remedies.advance import advance_action
from scoreloop.state import ledger
from scoreloop.state.actions import Action
from scoreloop.state.books import book_of
from scoreloop.state.notices import open_notices, post_of
from scoreloop.state.orders import RequestRun
from scoreloop.state.trials import Trial, settle_trial
from scoreloop.wiring.cloud import cloud_ports
from scoreloop.wiring.folder import Folder
from scoreloop.wiring.routes import Handlers

_LONGEST_PAUSE_SECONDS = 5
# How long a command stays with a service that is failing, and with a deployment that does not answer.
_TROUBLE_SECONDS, _SILENCE_SECONDS = 10, 120


class Follower(ABC):
    ports: Ports
    suffix: str
    # The actions whose ending this process wrote, if it does any steps.
    ended_here: set[str] | None = None

    @abstractmethod
    def look(self, action_id: str) -> Action | None: ...

    def follow(self, action_id: str) -> Iterator[Action]:
        """Each state that it is seen in, until it ends or waits for something that is not about to happen."""
        start = quiet_since = time.monotonic()
        last = None
        while True:
            action = self.look(action_id)
            # A failing service's message may differ from one try to the next.
            if action and (last is None or (action.outcome, action.awaits) != (last.outcome, last.awaits)):
                quiet_since = time.monotonic()
            if action and action != last:
                yield (last := action)
            patience = self._patience(last) if last else _SILENCE_SECONDS
            if patience is not None and time.monotonic() - quiet_since >= patience:
                return
            time.sleep(min(0.05 + (time.monotonic() - start) / 10, _LONGEST_PAUSE_SECONDS))

    def _patience(self, action: Action) -> float | None:
        if action.awaits in ("call", "operation"):
            return None
        if action.awaits == "turn":
            holder = book_of(self.ports.store, action.target).holder(action)
            return None if holder is None else self._patience(holder)
        if action.ended_at is None and self._is_unanswered(action):
            return _SILENCE_SECONDS
        return _TROUBLE_SECONDS if action.awaits == "service" else 0

    def _is_unanswered(self, action: Action) -> bool:
        words = ledger.words(self.ports.store, action.id)
        calls, approval = words.get("approved", (0, None))
        approved = approval and calls >= len(action.calls) and action.awaits in ("approval", "cooldown", "later")
        return bool(action.awaits is None or "withdrawn" in words or approved)


class InDeployment(Follower):
    def __init__(self, deployment: Deployment) -> None:
        self.ports, self.suffix = cloud_ports(deployment), deployment.command_suffix

    def look(self, action_id: str) -> Action | None:
        return ledger.current(self.ports.store, action_id)


class AtHome(Follower):
    ended_here: set[str]

    def __init__(self, path: Path, config: Callable[[], Config], suffix: str) -> None:
        """The config is read only when it is needed, so that a broken one cannot stand in the way of a freeze."""
        self.folder, self._config, self.suffix = Folder(path), config, suffix
        self.ports = self.folder.ports
        self.ended_here = set()

    def look(self, action_id: str) -> Action:
        action = self._advance(action_id)
        # No sweep runs here, so an action that a killed command left half done is taken up by the one behind it.
        if action.awaits == "turn" and (holder := book_of(self.ports.store, action.target).holder(action)):
            self._advance(holder.id)
        self.drain(besides=action_id)
        return action

    def drain(self, besides: str | None = None) -> None:
        self.folder.keep_out_of_git()
        waiting = self.folder.bus.waiting
        while waiting:
            step = waiting.popleft()
            if step.topic == Topic.REMEDIES and (action_id := Pending.model_validate_json(step.data).id) != besides:
                self._advance(action_id)
        for notice_id in open_notices(self.ports.store):
            before = post_of(self.ports.store, notice_id)
            send_notice(self.ports, self._config(), notice_id)
            post = post_of(self.ports.store, notice_id)
            for name, sending in (post.routes or {}).items() if post and post != before else ():
                if sending.fault:
                    print(f"A notice did not reach {name}: {sending.fault}", file=sys.stderr)

    def _advance(self, action_id: str) -> Action:
        advanced = advance_action(self.ports, self._config(), self.suffix, action_id)
        assert advanced is not None
        self.ended_here |= {action_id} if advanced.ended_here else set()
        action = advanced.action
        if action.trial and action.made(RequestRun) and not action.ended_at:
            self._run(action.trial)
        return action

    def _run(self, trial: Trial) -> None:
        """Also one that a killed command left unfinished."""
        self.folder.bus.publish([settle_trial(self.ports.store, trial).request])
        project = project_of(trial.target) if trial.kind != "gemini" else None
        run_here(self.folder, self._config(), project_or_default(None) or project)


def run_here(folder: Folder, config: Config, project: str | None) -> None:
    """Carries out the requests that wait on the bus. Their results are not announced, and other messages stay."""
    handlers, waiting = Handlers(folder.ports, config, Deployment.named(project or "local")), folder.bus.waiting
    while step := next((one for one in waiting if one.topic in (Topic.REQUESTS, Topic.SHARDS, Topic.FINISH)), None):
        waiting.remove(step)
        handlers.handle(step.topic, Delivery("local", step.data, step.attributes))
