"""A mock of an OpenAI-compatible judge, cheap enough that the client is what gets measured."""

import argparse
import asyncio
import json
import time
from typing import Any

from aiohttp import web

LATENCY = 0.2
_BACKLOG = 4096
_REASON = "The response agrees with the reference."
_REFUSAL = json.dumps(
    {"error": {"message": "Rate limit reached.", "type": "requests", "param": None, "code": "rate_limit_exceeded"}}
).encode()


def _completion(content: dict[str, Any], logprobs: dict[str, Any] | None = None) -> bytes:
    message = {"role": "assistant", "content": json.dumps(content), "refusal": None}
    completion = {
        "id": "chatcmpl-mock",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "message": message, "logprobs": logprobs, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 400, "completion_tokens": 20, "total_tokens": 420},
    }
    return json.dumps(completion).encode()


_DEFAULT = _completion({"explanation": _REASON, "score": 4})
_RAGAS = _completion({"reason": _REASON, "verdict": 1})
# G-Eval reads only the score's token. A real judge sends every token, which would cost deepeval more to parse.
_TOKEN = {"token": "8", "logprob": 0.0, "bytes": [56]}
_DEEPEVAL = _completion({"reason": _REASON, "score": 8}, {"content": [{**_TOKEN, "top_logprobs": [_TOKEN]}]})


def _reply(call: dict[str, Any]) -> bytes:
    """Tells the clients apart by their options, since a row's text could hold any word."""
    if call.get("logprobs"):
        return _DEEPEVAL
    if call.get("response_format") == {"type": "json_object"}:
        return _RAGAS
    return _DEFAULT


class Bucket:
    """Admits `rate` calls a second, in bursts of as many."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._tokens = float(rate)
        self._filled = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._rate, self._tokens + (now - self._filled) * self._rate)
        self._filled = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


def application(quota: int | None) -> web.Application:
    bucket = None if quota is None else Bucket(quota)
    counts = {"answered": 0, "refused": 0}

    async def complete(request: web.Request) -> web.Response:
        body = await request.read()
        if bucket is not None and not bucket.take():
            counts["refused"] += 1
            return web.Response(status=429, body=_REFUSAL, content_type="application/json")
        reply = _reply(json.loads(body))
        await asyncio.sleep(LATENCY)
        counts["answered"] += 1
        return web.Response(body=reply, content_type="application/json")

    async def count(_: web.Request) -> web.Response:
        return web.json_response(counts)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/counts", count)])
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--quota", type=int, metavar="N", help="calls a second; the rest get 429 at once")
    options = parser.parse_args()
    web.run_app(
        application(options.quota), host="127.0.0.1", port=options.port, backlog=_BACKLOG, access_log=None, print=None
    )
