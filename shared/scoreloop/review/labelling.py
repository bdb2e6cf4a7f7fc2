"""A run's rows as cards, with nothing on them of the judge's verdict or of which answer is the candidate's."""

from collections.abc import Mapping

import numpy as np

from scoreloop.core.errors import BadInput, check_row_count, counted, listed, unknown
from scoreloop.core.nested import parsed
from scoreloop.core.placeholders import COLUMN
from scoreloop.core.records import stable_id
from scoreloop.core.results import Result
from scoreloop.datasets.cells import as_text
from scoreloop.metrics.open_ended import OnAScale
from scoreloop.metrics.protocol import Mean
from scoreloop.ports import Ports
from scoreloop.review.server import Card
from scoreloop.runs.reviewed import MOST_LEVELS, Reviewed
from scoreloop.state.reviews import Draw, Label, add_label
from scoreloop.state.rows import plan_of, rows_at
from scoreloop.state.runs import RunState
from scoreloop.stats.agreement import BASELINE, CANDIDATE, TIE

MOST_CARDS = 5000


class Labelling:
    def __init__(self, ports: Ports, result: Result, metric: str | None, draw: Draw, rows: int, by: str) -> None:
        check_row_count(rows, MOST_CARDS)
        run = RunState(ports.store, result.run_id)
        plan = plan_of(run, result)
        fitting = {key: one for key, one in plan.usable_metrics().items() if isinstance(one, Mean | OnAScale)}
        fitting = {key: one for key, one in fitting.items() if result.metrics[key].scored and "label" not in one.roles}
        if metric and metric not in fitting:
            raise unknown(f"metric with row scores in run {result.run_id}", metric, fitting)
        keys = [metric] if metric else [key for key, one in fitting.items() if one.is_costly] or list(fitting)
        if len(keys) != 1:
            cause = f"which of {listed(keys)} is to be labelled? Name it with --metric"
            raise BadInput(cause if keys else f"run {result.run_id} has no scores that people could label")
        self._ports, self._by, self.draw, self.reviewed = ports, by, draw, Reviewed(run, plan, keys[0])
        order = self.reviewed.random_order
        if draw == "doubtful":
            middle = sum(self.reviewed.scale.range) / 2
            order = order[np.argsort(np.abs(self.reviewed.judge[order] - middle), kind="stable")]
        self.positions: list[int] = order[:rows].tolist()
        self._rows = rows_at(run, plan, self.positions)
        self._given = {label.position: label for label in self.reviewed.labels}
        self._done = self._given.keys() & self.positions

    def __len__(self) -> int:
        return len(self.positions)

    def first_open(self, start: int) -> int:
        return next((n for n in range(start, len(self)) if self.positions[n] not in self._given), len(self))

    def card(self, place: int) -> Card:
        reviewed = self.reviewed
        question = getattr(reviewed.metric, "task", None) or f"How does the response do on {reviewed.key}?"
        card = Card(
            place=place,
            title=f"{reviewed.key}: {counted(len(self), f'{self.draw} row')} of run {reviewed.run.run_id}",
            question=question,
            progress=f"{len(self._done):,} of {len(self):,} labelled. You are {self._by}.",
            choices=[(key, name) for key, (name, _) in self._choices(0).items()],
        )
        if place >= len(self):
            return card
        position = self.positions[place]
        given = self._given.get(position)
        chosen = (key for key, (_, score) in self._choices(position).items() if given and score == given.score)
        return card.model_copy(update={"texts": self._texts(position), "chosen": next(chosen, None)})

    def answer(self, place: int, key: str, edits: Mapping[str, str]) -> None:
        self.label(place, key)
        self.reach(self.first_open(place) - 1)

    def label(self, place: int, key: str) -> None:
        position = self.positions[place]
        score = self._choices(position)[key][1]
        self._keep(Label(position=position, score=score, draw=self.draw, by=self._by, at=self._ports.now()))

    def reach(self, place: int) -> None:
        """The review has got to this labelled row. Without that, a random sample could never end on a doubtful one."""
        passed = self._given[self.positions[place]]
        if self.draw == "random" and passed.draw == "doubtful":
            self._keep(passed.model_copy(update={"draw": "random", "at": self._ports.now()}))

    def _keep(self, label: Label) -> None:
        add_label(self._ports.store, self.reviewed.run.run_id, self.reviewed.key, label)
        self._given[label.position] = label
        self._done.add(label.position)

    def _choices(self, position: int) -> dict[str, tuple[str, float]]:
        scale = self.reviewed.scale
        low, high = scale.range
        if scale.kind == "pairwise":
            first, second = (CANDIDATE, BASELINE) if self._is_swapped(position) else (BASELINE, CANDIDATE)
            return {"a": ("A is better", first), "b": ("B is better", second), "t": ("Tie", TIE)}
        if scale.kind == "binary" or not 1 < high - low <= MOST_LEVELS:
            return {"y": (f"Yes ({high:g})", high), "n": (f"No ({low:g})", low)}
        levels = range(int(low), int(high) + 1)
        keys = map(str, levels) if low >= 0 and high <= 9 else "abcdefghijk"
        return {key: ("" if key == str(n) else str(n), n) for key, n in zip(keys, levels, strict=False)}

    def _is_swapped(self, position: int) -> bool:
        return int(stable_id(self.reviewed.run.run_id, position), 16) % 2 == 1

    def _texts(self, position: int) -> list[tuple[str, str]]:
        """What the judge was shown, and the prompt."""
        row, needs = self._rows[position], self.reviewed.metric.needs
        others, names = parsed(row["extra"]) or {}, dict.fromkeys(["history", "prompt", *needs])
        cells = {
            name: others.get(name.removeprefix(COLUMN)) if name.startswith(COLUMN) else row[name] for name in names
        }
        if self.reviewed.scale.kind == "pairwise":
            answers = [cells.pop("baseline_model_response"), cells.pop("response")]
            cells["answer A"], cells["answer B"] = reversed(answers) if self._is_swapped(position) else answers
        elif "response" in cells:
            cells["response"] = cells.pop("response")
        return [
            (name.removeprefix(COLUMN), "\n\n".join(map(str, cell)) if isinstance(cell, list) else str(as_text(cell)))
            for name, cell in cells.items()
            if cell not in (None, [])
        ]
