import json
from dataclasses import dataclass

import pytest

from infra.local.stack import functions
from tests.support.data import ROUGES
from tests.support.relay import Relay

SUITES = {
    "wmt": {"metrics": ["bleu", "chrf", "corpus_bleu", "corpus_chrf"], "shard_rows": 800},
    "summaries": {"metrics": [f"{name}:tokenizer=ascii" for name in ROUGES]},
    "faq": {"metrics": ["exact_match"], "gates": ["exact_match>=0.5"]},
    "sharded": {"metrics": ["exact_match"], "gates": ["exact_match>=0.5"], "shard_rows": 10},
    "live": {"window_seconds": 20},
}


@dataclass
class Stack:
    functions: dict
    relay: Relay

    def logs(self):
        return "".join(server.log.read_text() for server in self.functions.values())


@pytest.fixture(scope="session")
def stack(cloud, tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    config = folder / "scoreloop.yaml"
    config.write_text(json.dumps({"suites": SUITES, "allowed_buckets": ["eventarc"]}))
    with Relay() as relay, functions(folder, config, relay.route) as servers:
        yield Stack(servers, relay)
        relay.stop()
