import json
import os
from contextlib import ExitStack
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from infra.local.stack import functions
from scoreloop.ports import GOOGLE_MODELS_EMULATOR
from tests.support.data import ROUGES
from tests.support.model_server import ModelServer
from tests.support.relay import Relay

MODELS = {"slow": {"kind": "gemini", "model": "gemini-3.5-flash-lite", "max_concurrency": 4}}
SUITES = {
    "wmt": {"metrics": ["bleu", "chrf", "corpus_bleu", "corpus_chrf"], "shard_rows": 800},
    "summaries": {"metrics": [f"{name}:tokenizer=ascii" for name in ROUGES]},
    "faq": {"metrics": ["exact_match"], "gates": ["exact_match>=0.5"]},
    "sharded": {"metrics": ["exact_match"], "gates": ["exact_match>=0.5"], "shard_rows": 10},
    "live": {"window_seconds": 20},
    "duel": {"candidate": "gemini-3.8-flash", "metrics": ["pairwise_relevance", "rubric"]},
    "judged": {"judge": "slow", "metrics": ["coherence"], "shard_rows": 200},
}


@dataclass
class Stack:
    functions: dict
    relay: Relay
    models: ModelServer

    def logs(self):
        return "".join(server.log.read_text() for server in self.functions.values())


@pytest.fixture(scope="session")
def stack(cloud, tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    config = folder / "scoreloop.yaml"
    config.write_text(json.dumps({"suites": SUITES, "models": MODELS, "allowed_buckets": ["eventarc"]}))
    with ModelServer() as models, Relay() as relay, ExitStack() as running:
        with patch.dict(os.environ, {GOOGLE_MODELS_EMULATOR: models.host}):
            servers = running.enter_context(functions(folder, config, relay.route))
        yield Stack(servers, relay, models)
        relay.stop()
