"""Services with a request and a reply of their own: a team's HTTP service, and a Vertex AI endpoint."""

import json
import re
from typing import Any

import jmespath

from scoreloop.core.placeholders import COLUMN, fill_json
from scoreloop.core.transcripts import tool_call
from scoreloop.models.dialects.base import Dialect, Post, vertex_url
from scoreloop.models.exchange import Prompt, Reply, Unreadable

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")


def json_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def absorb_answer(reply: Reply, answer: Any, context: Any, tool_calls: Any) -> None:
    reply.text, reply.complete = json_text(answer), True
    if context is not None:
        reply.context = list(map(json_text, context if isinstance(context, list | tuple) else [context]))
    if tool_calls is not None:
        reply.tool_calls = list(map(tool_call, tool_calls))


def _typed(cell: Any) -> Any:
    """A CSV file holds its numbers as text. One with a leading zero is a code."""
    return json.loads(cell) if isinstance(cell, str) and _NUMBER.fullmatch(cell) else None if cell == "" else cell


def _predicted(role: str, path: str, event: Any) -> str:
    value = jmespath.search(path, event)
    if value is None or isinstance(value, dict | list):
        raise Unreadable(f"the reply has no single value at {path}")
    if role == "score" and not (type(value) in (int, float) and 0 <= value <= 1):
        raise Unreadable(f"what the reply has at {path} is no probability")
    return json_text(value)


class HttpService(Dialect):
    def request(self, prompt: Prompt) -> Post:
        return Post(self.model.url or "", self._filled(prompt))

    def absorb(self, reply: Reply, event: Any) -> None:
        answer_path = self.model.response_path or ("predictions[0]" if self.google else "@")
        paths = (answer_path, self.model.context_path, self.model.tool_calls_path)
        answer, context, tool_calls = (jmespath.search(path, event) if path else None for path in paths)
        if answer is None:
            raise Unreadable(f"the reply has nothing at {answer_path}")
        # A path that finds nothing means none this time, where no path means that the service never says.
        absorb_answer(reply, answer, paths[1] and (context or []), paths[2] and (tool_calls or []))
        if self.model.predicts:
            reply.predicted = {role: _predicted(role, path, event) for role, path in self.model.predicts.paths.items()}

    def _filled(self, prompt: Prompt) -> Any:
        if self.model.predicts and self.model.features:
            features = {name: _typed(prompt.fields[COLUMN + name]) for name in self.model.features}
            return list(features.values()) if self.model.predicts.as_list else features
        history = [turn._asdict() for turn in prompt.history]
        values = {**prompt.fields, "prompt": prompt.whole_text, "history": history, "session": prompt.session}
        return fill_json(self.model.request, values.get, lambda name: json_text(values.get(name)))


class VertexEndpoint(HttpService):
    google = True

    def request(self, prompt: Prompt) -> Post:
        parameters = {"parameters": self.model.parameters} if self.model.parameters else {}
        body = {"instances": [self._filled(prompt)], **parameters}
        return Post(vertex_url(self.model, f"{self.model.model}:predict"), body)
