"""Whether a rollback helped, by a watch's next windows."""

from scoreloop.remedies.plans.canary import described
from scoreloop.remedies.steps import End, Scene, Step, Wait
from scoreloop.state.actions import Seen

WINDOWS = 3


def act(scene: Scene, seen: Seen) -> Step:
    action, watch = scene.action, scene.watch
    if watch is None:
        return End("ignored", "no watch looks at it any more")
    subject = f"action {action.undoes}"
    better, worse = ([one for one in seen.contests if getattr(one, side)] for side in ("better", "worse"))
    if worse:
        return End("failed", f"{subject} has made it worse: {described(worse)}")
    # The window in which it came is passed over, and runs take a while.
    is_over = scene.now > action.opened_at + (WINDOWS + 2) * watch.window + watch.lateness
    if better:
        return End("done", f"{subject} helped: {described(better)}")
    if not is_over:
        return Wait("later", f"the next {WINDOWS} windows will show whether {subject} helped")
    if any(one.pairs for one in seen.contests):
        return End("failed", f"{subject} is not shown to have helped: {described(seen.contests)}")
    return End("refused", f"the watch has no data to show whether {subject} helped")
