"""Giving a version that has passed its evaluation the traffic of its model. Undoing it is as for a rollback."""

from scoreloop.controls import Slot
from scoreloop.remedies.plans.releases import concluded, entering, incumbent, release_at
from scoreloop.remedies.plans.traffic import landed, live, replacing, serving_in, shift, unsettled, versions
from scoreloop.remedies.steps import End, Scene, Step
from scoreloop.state.actions import Seen


def act(scene: Scene, seen: Seen) -> Step:
    action, serving, release = scene.action, serving_in(seen), release_at(scene, seen)
    if action.trial is None or seen.finding is None or seen.finding.verdict != "pass":
        return End("refused", "a version is promoted only after it has passed; `scoreloop promote` evaluates one")
    version, stable = action.trial.candidate.version, action.trial.stable.version
    if move := landed(action, serving):
        after = entering(scene, release, [version], stable=version, previous=stable, promoted_at=scene.now)
        reason = f"promoted version {version} in place of {stable}"
        return unsettled(scene, serving, move) or concluded(scene, seen, after, reason)
    if version in release.rejected:
        return End("refused", f"version {version} has been rolled back since its evaluation")
    if (current := incumbent(action, serving, release)) != stable:
        change = f"the stable version has changed from {stable} to {current or 'none'} since the evaluation"
        return End("ignored" if current == version else "refused", change)
    leaving: list[Slot] = live(action, serving)
    if not leaving:
        return End("refused", "the model has no traffic, and whoever took it away must give it back")
    step = shift(scene, seen, replacing(serving, leaving, version), f"move the traffic to version {version}")
    replaced = sorted({slot.version for slot in leaving})
    others = [one for one in replaced if one not in (stable, version)]
    doubt = f"it was not compared with {versions(others)}, which has traffic" if others else None
    return step.doubting(doubt).pinning(suspects=replaced, release_before=release)
