"""Runs in the peers' environment. Only their scoring is timed: not their imports, nor reading or storing rows."""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

_ROUGES = ["rouge1", "rouge2", "rougeL"]
Scorer = Callable[[list[str], list[str]], list[float]]


def reference(tokenizer: str, words: object = None) -> Scorer:
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu.metrics import BLEU, CHRF

    rouge, bleu, chrf = RougeScorer(_ROUGES, tokenizer=words), BLEU(effective_order=True, tokenize=tokenizer), CHRF()

    def score(responses: list[str], references: list[str]) -> list[float]:
        scores = []
        for response, reference in zip(responses, references, strict=True):
            rouge.score(reference, response)
            bleu.sentence_score(response, [reference])
            scores.append(chrf.sentence_score(response, [reference]).score)
        return scores

    return score


def unicode(tokenizer: str) -> Scorer:
    """rouge-score drops every Chinese character, and so scores nothing, unless it is told how to split them."""
    return reference(tokenizer, SimpleNamespace(tokenize=re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+").findall))


def compiled(tokenizer: str) -> Scorer:
    """Each package's batch call, on every processor that it will use. bleuscore's gives no scores per row."""
    import bleuscore
    from fastchrf import pairwise_chrf
    from rouge_score_rs.rouge_scorer import RougeScorer

    rouge = RougeScorer(_ROUGES)

    def score(responses: list[str], references: list[str]) -> list[float]:
        listed = [[reference] for reference in references]
        rouge.score_batch(references, responses)
        bleuscore.compute(listed, responses)
        return [row[0][0] for row in pairwise_chrf([[response] for response in responses], listed)]

    return score


if __name__ == "__main__":
    peer, path, tokenizer = sys.argv[1:]
    scorer = {"reference": reference, "unicode": unicode, "compiled": compiled}[peer](tokenizer)
    rows = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    responses, references = ([row[role] for row in rows] for role in ("response", "reference"))
    wall, cpu = time.perf_counter(), time.process_time()
    chrf = scorer(responses, references)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"wall": wall, "cpu": cpu, "chrf": sum(chrf) / len(chrf) / 100}))
