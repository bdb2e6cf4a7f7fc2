"""Bringing a target's traffic to a wanted split, for rollback, promotion, disabling and their undoing alike."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from scoreloop.controls import Serving, Slot
from scoreloop.core.addresses import last_part
from scoreloop.core.records import stable_id
from scoreloop.remedies.steps import Do, End, Scene, Step, Wait, clock
from scoreloop.state.actions import Action, Call, Seen
from scoreloop.state.orders import Deploy, Order, SetTraffic, Undeploy, WorkBench

# A deployment usually takes 5 to 30 minutes.
_LONGEST_OPERATION = timedelta(hours=2)


def serving_in(seen: Seen | None) -> Serving:
    assert seen is not None
    assert seen.serving is not None
    return seen.serving


def ours(action: Action, serving: Serving) -> list[Slot]:
    """The slots of the remedy's model. With no model, all of them."""
    return [slot for slot in serving.slots if action.model is None or slot.model == last_part(action.model)]


def live(action: Action, serving: Serving) -> list[Slot]:
    return [slot for slot in ours(action, serving) if slot.share]


def versions(names: Sequence[str]) -> str:
    return f"version{'s' * (len(names) > 1)} {', '.join(names)}"


def landed(action: Action, serving: Serving) -> Call | None:
    """The call that moved the traffic. If its reply never came, the traffic itself must show it."""
    calls = reversed(action.calls_of(SetTraffic))
    return next((call for call in calls if call.reply == "accepted" or _shows(call, serving)), None)


def _shows(call: Call, serving: Serving) -> bool:
    assert isinstance(call.order, SetTraffic)
    before, wanted, now = map(Counter, (serving_in(call.before).split, call.order.split, serving.split))
    changed = (slot for slot in before | wanted if before[slot] != wanted[slot])
    return call.may_have_worked and all((now[one] - before[one]) * (wanted[one] - before[one]) > 0 for one in changed)


def unsettled(scene: Scene, serving: Serving, move: Call) -> End | Wait | None:
    if not serving.settled:
        return _wait(scene, move)
    return End("failed", f"could not {move.summary}: {serving.fault}") if serving.fault else None


def replacing(serving: Serving, leaving: list[Slot], version: str) -> list[Slot]:
    """The slots with traffic, once a version has taken the shares of some."""
    kept = [slot for slot in serving.slots if slot.share and slot not in leaving]
    return [*kept, Slot(id=version, version=version, model=leaving[0].model, share=sum(slot.share for slot in leaving))]


def shift(scene: Scene, seen: Seen, wanted: Sequence[Slot], summary: str) -> Step:
    """`wanted` is every slot that is to have traffic. One whose id has gone is found, or deployed, by its version."""
    action, serving = scene.action, serving_in(seen)
    unsure = action.made(SetTraffic)
    if unsure and serving_in(unsure.before).token != serving.token:
        return End("failed", f"the call to {summary} gave no answer and the target has changed since; look at it")
    split: Counter[str] = Counter()
    for slot in wanted:
        same = [one for one in serving.slots if (one.model, one.version) == (slot.model, slot.version)]
        if slot.model and not same:
            if action.model is None or slot.model != last_part(action.model):
                return End("refused", f"version {slot.version} of model {slot.model} is no longer deployed")
            return _deploy(scene, seen, slot.version, summary)
        # Away from an endpoint, a slot with another id than its version follows the newest revision.
        usable = [one for one in same if slot.model or one.id == slot.id]
        best = max(usable, key=lambda one: (one.id == slot.id, one.share), default=None)
        split[best.id if best else slot.version] += slot.share
    return Do(SetTraffic(split=dict(split), token=serving.token), summary)


def _deploy(scene: Scene, seen: Seen, version: str, summary: str) -> Step:
    action = scene.action
    example = max(ours(action, serving_in(seen)), key=lambda slot: slot.share)
    slot = slot_for(action, version)
    step = Do(Deploy(version=version, slot=slot, like=example.id), f"deploy version {version}, and then {summary}")
    return operating(scene, seen, step)


def slot_for(action: Action, version: str) -> str:
    """With an id of our own, a request that is sent twice cannot deploy twice."""
    return str(10**9 + int(stable_id(action.id, version), 16) % 10**9)


def operating(scene: Scene, seen: Seen, step: Do) -> Step:
    """A step that starts a long operation, unless that has been started. Its result is not there yet."""
    alike = (call for call in reversed(scene.action.calls) if _subject(call.order) == _subject(step.order))
    call = next((call for call in alike if call.may_have_worked), None)
    if call is None:
        return step
    if seen.operation and not seen.operation.done:
        return _wait(scene, call)
    if call.reply != "accepted":
        return step
    fault = seen.operation.error if seen.operation else None
    return End("failed", f"could not {call.summary}: {fault or 'the operation ended, and its result has gone'}")


def _subject(order: Order) -> tuple[str | None, ...]:
    if isinstance(order, WorkBench):
        return order.bench.verb, order.bench.name, order.bench.slot
    return order.do, order.slot if isinstance(order, Deploy | Undeploy) else None


def _wait(scene: Scene, call: Call) -> End | Wait:
    if scene.now - call.at > _LONGEST_OPERATION:
        return End("failed", f"the call to {call.summary} has not finished since {clock(call.at)}")
    return Wait("operation", f"the call to {call.summary} has been sent, and is being carried out")
