import pytest

from scoreloop import BadInput, evaluate
from tests.support.scoring import pairs, suite

TEXT = "the cat sat on the mat"


def rows(right=0, wrong=0, missing=0, unreferenced=0):
    return pairs(
        *[(TEXT, TEXT)] * right, *[("z", TEXT)] * wrong, *[(None, TEXT)] * missing, *[("z", None)] * unreferenced
    )


@pytest.mark.parametrize(
    ("data", "gate", "options", "verdict"),
    [
        (rows(3, 7), "exact_match>=0.3", {}, "pass"),
        (rows(3, 7), "exact_match > 0.3", {}, "fail"),
        (rows(3, 7), "exact_match<=.3", {}, "pass"),
        (rows(3, 7), "exact_match<0.3", {}, "fail"),
        # A missing answer could have been anything.
        (rows(9, missing=1), "exact_match>=0.9", {}, "pass"),
        (rows(9, missing=1), "exact_match>=0.95", {}, "inconclusive"),
        (rows(1, 8, missing=1), "exact_match>=0.2", {}, "inconclusive"),
        (rows(1, 8, missing=1), "exact_match>=0.21", {}, "fail"),
        (rows(0, 9, missing=1), "exact_match<=0.05", {}, "inconclusive"),
        (rows(9, missing=1), "corpus_bleu>=0.95", {}, "inconclusive"),
        (rows(9, missing=1), "corpus_chrf>=0.95", {}, "inconclusive"),
        (rows(9, missing=1), "corpus_chrf>=0.85", {}, "pass"),
        (rows(missing=3), "exact_match>=0", {}, "inconclusive"),
        # Coverage.
        (rows(9, unreferenced=1), "exact_match>=1", {}, "pass"),
        (rows(8, unreferenced=2), "exact_match>=1", {}, "inconclusive"),
        (rows(8, unreferenced=2), "exact_match>=1", {"min_coverage": 0.8}, "pass"),
        # The whole interval.
        (rows(9, 1), "exact_match>=0.8", {"confidence": 0.95}, "inconclusive"),
        (rows(900, 100), "exact_match>=0.8", {"confidence": 0.95}, "pass"),
        (rows(700, 300), "exact_match>=0.8", {"confidence": 0.95}, "fail"),
    ],
)
def test_verdict(data, gate, options, verdict):
    result = evaluate(data, gates=gate, **options)
    assert (result.verdict, result.gates[0].verdict, result.gates[0].gate) == (verdict, verdict, gate)


def test_a_mean_on_the_bar_clears_it_whatever_the_rounding():
    tenth = ("a " + "x " * 9, "a " + "y " * 9)
    assert evaluate(pairs(*[tenth] * 10), gates=["rouge_1>=0.1", "rouge_1<=0.1"]).verdict == "pass"


def test_a_missing_score_could_have_ranked_anywhere():
    data = [{"label": label, "score": score} for label, score in [(1, 0.9), (1, None), (0, 0.1), (0, 0.2)]]
    verdicts = [gate.verdict for gate in evaluate(data, gates=["auc_roc>=0.5", "auc_roc>=0.6"]).gates]
    assert verdicts == ["pass", "inconclusive"]


def test_a_failed_gate_outweighs_an_inconclusive_one():
    assert evaluate(rows(1, 8, missing=1), gates=["exact_match>=0.2", "exact_match>=0.9"]).verdict == "fail"


def test_a_metric_that_scored_no_row_makes_the_run_inconclusive_even_with_no_gates():
    result = evaluate(rows(unreferenced=2), "bleu")
    assert (result.verdict, result.reason) == ("inconclusive", "bleu: no row was scored (no reference)")


def test_a_gate_brings_its_metric_and_takes_the_runs_options():
    result = evaluate(pairs(("running", "runs")), "rouge_1:stem=true", ["rouge_1>=1", "chrf>=0"])
    assert (list(result.metrics), result.verdict) == (["rouge_1", "chrf"], "pass")


def test_one_metric_with_two_sets_of_options():
    result = evaluate(pairs(("running", "runs")), ["rouge_1", "rouge_1:stem=true"], "rouge_1:stem=true>=1")
    assert {name: summary.value for name, summary in result.metrics.items()} == {"rouge_1": 0, "rouge_1:stem=true": 1}
    assert result.verdict == "pass"


def test_other_metrics_cannot_loosen_a_suites_gate():
    suite(gates=["rouge_1>=1"])
    assert evaluate(pairs(("running", "runs")), "rouge_1:stem=true").verdict == "fail"


@pytest.mark.parametrize(
    ("metrics", "gate", "cause"),
    [
        (None, "bleu>=30", "bleu runs from 0 to 1"),
        (None, "bleu", "in a shell, with the quotes"),
        (None, "bleu=>0.3", "cannot read the gate"),
        (None, "bleu>=nan", "cannot read the gate"),
        (None, "blue>=0.3", "did you mean 'bleu'"),
        ("rouge_l:stemm=true", None, "did you mean 'stem'"),
        ("rouge_l:stem", None, "cannot read the metric"),
        ("rouge_l:tokenizer=zh", None, "'unicode' or 'ascii'"),
        (["bleu:tokenizer=zh", "bleu:tokenizer=char"], "bleu>=0.3", "could mean"),
    ],
)
def test_mistakes_are_refused_before_the_data_is_read(metrics, gate, cause):
    with pytest.raises(BadInput, match=cause):
        evaluate("no such file", metrics, gate)
