"""The header that a model's calls carry. This is the only place that handles a key."""

import asyncio
import os
import time
from urllib.parse import urlsplit

from scoreloop.core.errors import BadInput
from scoreloop.core.model_config import Model
from scoreloop.core.scrubbing import SHORTEST_SECRET
from scoreloop.models.exchange import ModelUnusable
from scoreloop.ports import Identity

# Identity hands out tokens that are good for some minutes more.
_ASK_AGAIN_SECONDS = 60


class Credentials:
    def __init__(self, model: Model, identity: Identity, google: bool) -> None:
        self._model, self._identity, self._google = model, identity, google
        self._headers: dict[str, str] = {}
        self._secrets: set[bytes] = set()
        self._good_until = 0.0
        self._asking = asyncio.Lock()

    async def headers(self) -> dict[str, str]:
        async with self._asking:
            if time.monotonic() > self._good_until:
                try:
                    self._headers = await asyncio.to_thread(self._find)
                except BadInput as error:
                    raise ModelUnusable(f"{self._model.name}: {error}") from None
                self._good_until = time.monotonic() + _ASK_AGAIN_SECONDS
        return self._headers

    def scrubbed(self, reply: bytes) -> bytes:
        """A server may echo the request, and what it says is stored."""
        for secret in self._secrets:
            reply = reply.replace(secret, b"[key]")
        return reply

    def _find(self) -> dict[str, str]:
        model = self._model
        headers = {"Content-Type": "application/json", **model.headers}
        if self._google:
            token, quota_project = self._identity.access_token()
            headers |= self._carrying("Authorization", token)
            return headers | ({"X-Goog-User-Project": quota_project} if quota_project else {})
        if model.api_key_secret:
            headers |= self._carrying(model.api_key_header, self._identity.secret(model.api_key_secret))
        elif model.api_key_env:
            if not os.environ.get(model.api_key_env):
                raise BadInput(f"{model.api_key_env} is not set")
            headers |= self._carrying(model.api_key_header, os.environ[model.api_key_env])
        if model.id_token:
            token = self._identity.id_token(model.audience or "://".join(urlsplit(model.url or "")[:2]))
            # Cloud Run reads this other header where the service needs Authorization for itself.
            headers |= self._carrying(
                "X-Serverless-Authorization" if "Authorization" in headers else "Authorization", token
            )
        return headers

    def _carrying(self, header: str, secret: str) -> dict[str, str]:
        secret = secret.strip()
        if not (secret.isascii() and secret.isprintable()):
            raise BadInput("its key has a character that a header cannot carry")
        if len(secret) >= SHORTEST_SECRET:
            self._secrets = self._secrets | {secret.encode()}
        return {header: f"Bearer {secret}" if header.lower().endswith("authorization") else secret}
