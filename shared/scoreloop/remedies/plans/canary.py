"""Between two steps of a promotion: on, back, or wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from scoreloop.core.remedy_config import Promote
from scoreloop.remedies.steps import Scene, Wait, clock
from scoreloop.state.actions import Contest, Seen


@dataclass(frozen=True)
class Onwards:
    to_the_end: bool = False


@dataclass(frozen=True)
class Back:
    reason: str


def described(contests: Sequence[Contest]) -> str:
    measured = (one for one in contests if one.pairs)
    return (
        ", ".join(f"{one.signal} {one.new:.3g} against {one.old:.3g} in {one.pairs:,} pairs" for one in measured)
        or "no pairs yet"
    )


def turn_of(scene: Scene, seen: Seen, remedy: Promote, since: datetime, subject: str) -> Onwards | Back | Wait:
    """`since` is when the present step began."""
    if scene.withdrawal:
        return Back(f"{scene.withdrawal.by} withdrew it")
    # An approval answers the question that was open when it was given, and no later one.
    approved = scene.approval is not None and scene.calls_approved >= len(scene.action.calls)
    if worse := [one for one in seen.contests if one.worse]:
        if approved or not all(one.uncalibrated for one in worse):
            return Back(f"it is worse: {described(worse)}")
        return Wait(
            "approval", f"needs approval to roll back {subject}: an uncalibrated judge gives {described(worse)}"
        )
    if approved:
        return Onwards(to_the_end=True)
    if scene.freeze:
        return Wait("later", f"{scene.freeze.by} froze automatic action, so {subject} stays")
    # Early steps risk less, so they take less evidence.
    needed = (scene.action.stage + 1) / (len(remedy.steps) - 1)
    if seen.is_fresh and seen.contests and all(one.assurance >= needed for one in seen.contests):
        if not any(one.uncalibrated for one in seen.contests):
            return Onwards()
        return Wait("approval", f"needs approval to promote {subject}: its judge is not calibrated")
    if scene.now - since > timedelta(hours=remedy.step_hours):
        doubt = f"since {clock(since)} it has been shown neither worse nor safe ({described(seen.contests)})"
        return Wait("approval", f"needs approval to promote {subject}: {doubt}")
    return Wait("later", f"{subject} is being compared with the stable version ({described(seen.contests)})")
