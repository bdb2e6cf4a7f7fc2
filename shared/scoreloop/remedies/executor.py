"""The one place where a remedy changes anything."""

from typing import assert_never

from scoreloop.controls import SEND_WITHIN, Contested, Declined
from scoreloop.core.errors import Unavailable
from scoreloop.core.remedy_config import Disable, Switch
from scoreloop.ports import Ports
from scoreloop.remedies.steps import Scene
from scoreloop.state import orders, quarantine
from scoreloop.state.actions import Call
from scoreloop.state.notices import post_notice
from scoreloop.state.trials import settle_trial


def execute(ports: Ports, scene: Scene, call: Call) -> Call:
    """Returns the call with its reply."""
    try:
        if ports.now() - call.at > SEND_WITHIN:
            raise Contested("it was not sent, because recording it took too long")
        reply, detail = "accepted", _send(ports, scene, call.order)
    except Declined as error:
        reply, detail = "declined", str(error)
    except Contested as error:
        reply, detail = "contested", str(error)
    except Unavailable as error:
        reply, detail = "unknown", str(error)
    return call.model_copy(update={"reply": reply, "detail": detail})


def _send(ports: Ports, scene: Scene, order: orders.Order) -> str | None:  # noqa: C901 - one line for each order
    controls, action = ports.controls, scene.action
    match order:
        case orders.SetTraffic():
            assert isinstance(scene.remedy, Switch | Disable)
            controls.traffic(scene.remedy).write(order.split, order.token, action.id)
        case orders.Deploy():
            return controls.models.deploy(action.target, f"{action.model}@{order.version}", order.slot, order.like)
        case orders.Undeploy():
            return controls.models.undeploy(action.target, order.slot)
        case orders.MergeAliases():
            controls.models.merge_aliases(str(action.model), order.version, order.aliases)
        case orders.PauseSchedule():
            controls.jobs.pause(action.target)
        case orders.ResumeSchedule():
            controls.jobs.resume(action.target)
        case orders.StartJob():
            return controls.jobs.start(order.job)
        case orders.CancelJob():
            controls.jobs.cancel(order.name)
        case orders.ImposeBan():
            quarantine.impose(ports.store, order.ban)
        case orders.LiftBan():
            quarantine.lift(ports.store, order.ban)
        case orders.CopyData():
            return controls.data.copy(action.target, order.place, action.id)
        case orders.WorkBench():
            return controls.benches.carry_out(order.bench, action.id)
        case orders.RequestRun():
            ports.bus.publish([settle_trial(ports.store, order.trial).request])
        case orders.Tell():
            post_notice(ports, order.notice)
        case _:
            assert_never(order)
    return None
