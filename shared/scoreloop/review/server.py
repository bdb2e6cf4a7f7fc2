"""The review page on loopback. Rows go only to a caller that has this process's key, so not to another site."""

import logging
import secrets
import threading
from collections.abc import Mapping
from typing import Any, Protocol

from flask import Flask, Response, jsonify, request
from pydantic import ValidationError
from werkzeug.serving import make_server

from scoreloop.core.errors import BadInput, ScoreloopError
from scoreloop.core.records import Strict
from scoreloop.datasets.source import MOST_ROW_BYTES
from scoreloop.reports.rendering import page


class Card(Strict):
    place: int
    title: str
    question: str
    progress: str
    choices: list[tuple[str, str]]  # a key, and what it means
    texts: list[tuple[str, str]] = []  # none past the last card
    editable: list[str] = []
    chosen: str | None = None


class Deck(Protocol):
    def __len__(self) -> int: ...

    def first_open(self, start: int) -> int:
        """The first card from there on that has no answer."""

    def card(self, place: int) -> Card: ...

    def answer(self, place: int, key: str, edits: Mapping[str, str]) -> None:
        """It is stored before this returns."""


class _Answer(Strict):
    key: str
    edits: dict[str, str] = {}


class ReviewServer:
    def __init__(self, deck: Deck, port: int = 0) -> None:
        self._deck, self._key, self._lock = deck, secrets.token_urlsafe(24), threading.Lock()
        app = Flask(__name__, static_folder=None)
        app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MOST_ROW_BYTES)
        app.add_url_rule("/", "page", lambda: page("review.html", "review.js"))
        app.add_url_rule("/cards", "first", self._card)
        app.add_url_rule("/cards/<int:place>", "card", self._card, methods=["GET", "POST"])
        app.after_request(_guarded)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        try:
            self.http = make_server("127.0.0.1", port, app, threaded=True)
        except SystemExit:
            raise BadInput(f"port {port} cannot be used") from None
        self.url = f"http://127.0.0.1:{self.http.server_port}/#{self._key}"

    def _card(self, place: int | None = None) -> Any:
        if not secrets.compare_digest(
            request.headers.get("Authorization", "").encode(), f"Bearer {self._key}".encode()
        ):
            return jsonify(error="open the address that `scoreloop review` printed last"), 403
        try:
            with self._lock:
                if place is not None and request.method == "POST":
                    answer, card = (
                        _Answer.model_validate_json(request.data),
                        self._deck.card(min(place, len(self._deck))),
                    )
                    if not card.texts or answer.key not in dict(card.choices):
                        raise BadInput("there is no such choice")
                    self._deck.answer(place, answer.key, answer.edits)
                    place = self._deck.first_open(place + 1)
                place = self._deck.first_open(0) if place is None else min(place, len(self._deck))
                return jsonify(self._deck.card(place).model_dump())
        except (ScoreloopError, ValidationError) as error:
            return jsonify(error=str(error)), 400 if isinstance(error, BadInput | ValidationError) else 503


def _guarded(response: Response) -> Response:
    response.headers.update(
        {"X-Frame-Options": "DENY", "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    )
    return response
