"""What a call cost, and the most that it could."""

from typing import NamedTuple

from scoreloop.core.model_config import Model
from scoreloop.core.results import Usage
from scoreloop.models.exchange import Prompt, Reply

_OVERHEAD_TOKENS = 200  # roles, separators and the like
# Far above what any listed model charges for an image. A video can fill the whole context.
_MOST_MEDIA_TOKENS = {"image": 50_000, "video": 1_000_000}
# Assumed for a service whose output we cannot limit.
_MOST_OUTPUT_TOKENS = 8192


class Amount(NamedTuple):
    usd: float = 0.0
    calls: float = 0.0

    def plus(self, other: "Amount", times: float = 1) -> "Amount":
        return Amount(self.usd + other.usd * times, self.calls + other.calls * times)

    def minus(self, other: "Amount") -> "Amount":
        return self.plus(other, -1)

    def fits_in(self, other: "Amount") -> bool:
        return self.usd <= other.usd + 1e-12 and self.calls <= other.calls

    def capped_at(self, other: "Amount") -> "Amount":
        return Amount(min(self.usd, other.usd), min(self.calls, other.calls))


def prompt_bytes(prompt: Prompt) -> int:
    texts = [prompt.whole_text, *(turn.content for turn in prompt.history), str(prompt.schema or prompt.fields or "")]
    return sum(len(text.encode()) for text in texts)


def at_most(model: Model, prompt: Prompt) -> Amount:
    """No token is shorter than a byte."""
    if model.price is None:
        return Amount(0, 1)
    media = _MOST_MEDIA_TOKENS[prompt.media.mime_type.partition("/")[0]] if prompt.media else 0
    read, written = prompt_bytes(prompt) + media + _OVERHEAD_TOKENS, model.max_output_tokens or _MOST_OUTPUT_TOKENS
    return Amount((read * model.price.input + written * model.price.output) / 1e6 + model.price.call, 1)


def usage_of(model: Model, reply: Reply) -> Usage:
    """The cost is unknown without a price, or without the counts that the price needs."""
    price, read, cost = model.price, reply.input_tokens, None
    if price and (read is not None or price.input == price.output == 0):
        cost = ((read or 0) * price.input + reply.output_tokens * price.output) / 1e6 + price.call
    return Usage(
        calls=1,
        input_tokens=read or 0,
        output_tokens=reply.output_tokens,
        thinking_tokens=reply.thinking_tokens,
        cost_usd=cost,
    )
