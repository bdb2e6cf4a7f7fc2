"""A dry run: goes through the same steps, with a likely outcome in place of each call."""

from collections.abc import Mapping, Sequence

from scoreloop.core.model_config import Model, Part
from scoreloop.core.results import Usage
from scoreloop.models.caller import Memory
from scoreloop.models.costs import at_most, prompt_bytes, usage_of
from scoreloop.models.exchange import Prompt, Reply
from scoreloop.models.jobs import Job, Outcome

_BYTES_A_TOKEN = 4
_VERDICT_TOKENS, _ANSWER_TOKENS = 150, 300
_MEDIA_TOKENS = {"image": 1100, "video": 3000}


class Estimator:
    def __init__(self, models: Mapping[Part, Model], memory: Memory) -> None:
        self._models, self._memory = models, memory
        self.usage = Usage()
        self.most_usd = 0.0

    def ask(self, part: Part, jobs: Sequence[Job], at_once: int | None = None) -> list[Outcome]:
        model = self._models[part]
        keys = self._memory.keys(part, model, jobs)
        outcomes = self._memory.recall(part, model, dict(zip(keys, jobs, strict=True)))
        for key, job in zip(keys, jobs, strict=True):
            if key in outcomes:
                self.usage += Usage(cached=1)
                continue
            prompts, outcomes[key] = job.guess()
            for prompt in prompts:
                self.usage += usage_of(model, _likely_reply(prompt))
                self.most_usd += at_most(model, prompt).usd
        return [outcomes[key] for key in keys]


def _likely_reply(prompt: Prompt) -> Reply:
    media = _MEDIA_TOKENS[prompt.media.mime_type.partition("/")[0]] if prompt.media else 0
    written = _VERDICT_TOKENS if prompt.schema else _ANSWER_TOKENS
    return Reply(input_tokens=prompt_bytes(prompt) // _BYTES_A_TOKEN + media, output_tokens=written)
