"""Runs in the judge peers' environment. Their set-up and reporting are timed, but not their imports."""

import asyncio
import contextlib
import gc
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# For each peer, the fastest on average of 128, 256 and 512 calls in flight.
_CONCURRENCY = {"ragas": 512, "deepeval": 256}
_MODEL = "gpt-4o-mini"
_KEY = "unused"
_CRITERION = "Check that the response answers the prompt and agrees with the reference."
_OFFLINE = {
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "NO_GCE_CHECK": "true",
    "RAGAS_DO_NOT_TRACK": "true",
    "no_proxy": "*",
}
# With a user's own settings, the peers would upload results or traces, or be tuned otherwise.
_SETTINGS = ("CONFIDENT_", "DEEPEVAL_", "LANGCHAIN_", "LANGSMITH_", "OPENAI_", "RAGAS_")
Rows = list[dict[str, str]]
Judge = Callable[[Rows], list[float | None]]


def ragas(base_url: str, concurrency: int) -> Judge:
    import openai.resources.chat  # otherwise imported on first use, on the clock
    from ragas import EvaluationDataset, RunConfig, SingleTurnSample, evaluate
    from ragas.llms import llm_factory
    from ragas.metrics._aspect_critic import AspectCritic  # the public name warns on import

    # A throwaway, since the first one sets off many more imports.
    llm_factory(_MODEL, client=openai.AsyncOpenAI(base_url=base_url, api_key=_KEY))

    def judge(rows: Rows) -> list[float | None]:
        # Faster than the default client.
        client = openai.AsyncOpenAI(base_url=base_url, api_key=_KEY, http_client=openai.DefaultAioHttpClient())
        metric = AspectCritic(name="correct", definition=_CRITERION, llm=llm_factory(_MODEL, client=client))
        samples = [
            SingleTurnSample(user_input=row["prompt"], response=row["response"], reference=row["reference"])
            for row in rows
        ]
        result = evaluate(
            EvaluationDataset(samples), [metric], run_config=RunConfig(max_workers=concurrency), show_progress=False
        )
        asyncio.run(client.close())
        return list(result["correct"])

    return judge


def deepeval(base_url: str, concurrency: int) -> Judge:
    import openai.resources.chat  # otherwise imported on first use, on the clock
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
    from deepeval.metrics import GEval
    from deepeval.models import OpenAIModel
    from deepeval.test_case import LLMTestCase, SingleTurnParams

    def judge(rows: Rows) -> list[float | None]:
        # Without a shared client, each call opens a connection of its own.
        client = openai.DefaultAioHttpClient()
        metric = GEval(
            name="correct",
            evaluation_steps=[_CRITERION],  # given, or an extra call would write them
            evaluation_params=[
                SingleTurnParams.INPUT,
                SingleTurnParams.ACTUAL_OUTPUT,
                SingleTurnParams.EXPECTED_OUTPUT,
            ],
            model=OpenAIModel(_MODEL, api_key=_KEY, base_url=base_url, async_http_client=client),
        )
        cases = [
            LLMTestCase(input=row["prompt"], actual_output=row["response"], expected_output=row["reference"])
            for row in rows
        ]
        result = evaluate(
            cases,
            [metric],
            async_config=AsyncConfig(max_concurrent=concurrency),
            cache_config=CacheConfig(write_cache=False),
            display_config=DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False),
        )
        asyncio.get_event_loop().run_until_complete(client.aclose())
        return [data.score for test in result.test_results for data in test.metrics_data or []]

    return judge


def main(peer: str, base_url: str, path: str) -> None:
    rows = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    for name in list(os.environ):
        if name.startswith(_SETTINGS):
            del os.environ[name]
    # Both write files, even with telemetry off: deepeval where it runs, ragas among the user's data.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update(_OFFLINE, HOME=folder, XDG_DATA_HOME=folder)
        judge = {"ragas": ragas, "deepeval": deepeval}[peer](base_url, _CONCURRENCY[peer])
        gc.collect()  # of what the imports left
        wall, cpu = time.perf_counter(), time.process_time()
        scores = judge(rows)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    scored = sum(score is not None and math.isfinite(score) for score in scores)
    if scored != len(rows):
        sys.exit(f"{peer} scored {scored} of {len(rows)} rows")
    print(json.dumps({"wall": wall, "cpu": cpu, "scored": scored}))


if __name__ == "__main__":
    main(*sys.argv[1:])
