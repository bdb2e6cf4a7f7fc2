"""Which plan an action follows."""

from collections.abc import Callable

from scoreloop.remedies.plans import (
    clean_up,
    disable,
    evaluate,
    notify,
    pause,
    promote,
    quarantine,
    retrain,
    rollback,
    stable,
    verify,
)
from scoreloop.remedies.steps import End, Scene, Step
from scoreloop.state.actions import Seen

_PLANS: dict[tuple[str | None, str], Callable[[Scene, Seen], Step]] = {
    ("rollback", "act"): rollback.act,
    ("rollback", "undo"): rollback.undo,
    ("rollback", "mark_stable"): stable.mark,
    ("disable", "act"): disable.act,
    ("disable", "undo"): disable.undo,
    ("pause", "act"): pause.act,
    ("pause", "undo"): pause.undo,
    ("quarantine", "act"): quarantine.act,
    ("quarantine", "undo"): quarantine.undo,
    ("retrain", "act"): retrain.act,
    ("retrain", "undo"): retrain.undo,
    ("promote", "evaluate"): evaluate.act,
    ("promote", "act"): promote.act,
    ("promote", "undo"): rollback.undo,
    ("promote", "clean_up"): clean_up.act,
    ("notify", "act"): notify.act,
}


def plan(scene: Scene, seen: Seen) -> Step:
    if scene.undone and scene.undone.purpose == "mark_stable":
        return stable.undo(scene, seen)
    if scene.action.purpose == "verify":
        return verify.act(scene, seen)
    chosen = _PLANS.get((scene.action.action, scene.action.purpose))
    return chosen(scene, seen) if chosen else End("refused", "a notice cannot be taken back")
