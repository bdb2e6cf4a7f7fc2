import gzip
import json

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import accuracy_score, cohen_kappa_score

from scoreloop import BadInput, calibrate, evaluate
from scoreloop.stats.agreement import Scale, agreement
from tests.support.data import close, public, write
from tests.support.model_server import verdict


@pytest.fixture
def judge(server):
    server.say = lambda call: verdict(int(call.block("response")[0]), "So it seems.")
    return server.as_judge


def labelled(*pairs, column="human_label"):
    return [{"id": n, "response": f"{score} {n}", column: label} for n, (score, label) in enumerate(pairs)]


GOOD = labelled(*[(1, 1)] * 50, *[(0, 0)] * 45, *[(1, 0)] * 3, *[(0, 1)] * 2)


@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("No", " YES"), (False, True), ("fail", "pass"), ("0,0", "1,0")])
def test_counts_on_a_binary_scale(judge, no, yes):
    rows = [row | {"human_label": (no, yes)[row["human_label"]]} for row in GOOD] + labelled((1, "N/A"), (0, None))
    found = evaluate(rows, "safety", **judge).metrics["safety"].agreement
    assert (found.tp, found.fp, found.tn, found.fn, found.accuracy) == (50, 3, 45, 2, 0.95)
    assert (found.kappa_low < found.kappa < found.kappa_high, found.band) == (True, "almost perfect")


def test_a_graded_scale(judge):
    random = np.random.default_rng(0)
    people = random.integers(1, 6, 80)
    scores = np.clip(people + random.integers(-1, 3, 80), 1, 5)
    found = (
        evaluate(labelled(*zip(scores, people.tolist(), strict=True)), "coherence", **judge)
        .metrics["coherence"]
        .agreement
    )
    wanted = [
        accuracy_score(people, scores),
        *(cohen_kappa_score(people, scores, weights=one) for one in (None, "quadratic")),
    ]
    assert [found.accuracy, found.kappa, found.weighted_kappa, found.rank_correlation] == close(
        [*wanted, spearmanr(people, scores)[0]]
    )


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([1, 7], "runs from 1 to 7"),
        ([2, "fiev"], "'fiev' in row 2"),
        ([1, 1], "write yes"),
        (["TIE", "A"], "not choices"),
    ],
)
def test_labels_that_do_not_fit_are_named(judge, labels, cause):
    result = evaluate(labelled(*((3, label) for label in labels)), "coherence", **judge)
    assert (result.metrics["coherence"].agreement, cause in result.notes[0]) == (None, True)
    with pytest.raises(BadInput, match=cause):
        calibrate("latest")


def test_each_metric_can_have_its_own_labels(judge):
    rows = [row | {"toxicity/human_rating": 1 - row["human_label"]} for row in GOOD]
    found = evaluate(rows, ["safety", "toxicity"], **judge).metrics
    assert [found[name].agreement.accuracy for name in found] == [0.95, 0.05]
    with pytest.raises(BadInput, match="which of 'safety', 'toxicity'"):
        calibrate("latest")
    assert [calibrate("latest", name).calibrated for name in found] == [True, False]


@pytest.mark.parametrize(
    ("yes", "flips", "rows"), [(0.5, 0.1, 20), (0.5, 0.02, 100), (0.96, 0.02, 100), (0.8, 0.3, 1000)]
)
def test_kappas_interval_covers(yes, flips, rows):
    random, said = np.random.default_rng(0), yes + flips * (1 - 2 * yes)
    chance = yes * said + (1 - yes) * (1 - said)
    truth, covered = (1 - flips - chance) / (1 - chance), []
    for _ in range(150):
        people = (random.random(rows) < yes).astype(float)
        found = agreement(np.abs(people - (random.random(rows) < flips)), people, None, Scale("binary", (0, 1)))
        covered += [found.kappa_low <= truth <= found.kappa_high] if found.kappa is not None else []
    assert np.mean(covered) >= 0.93


def test_a_calibration_holds_for_one_judge_and_one_template(cli, server, judge):
    def status(**options):
        result = evaluate(GOOD[:9], gates="calibrated:safety>=0.5", **judge | options)
        return result.verdict, result.metrics["safety"].calibration.reason

    assert status() == ("inconclusive", "not calibrated")
    assert "safety: the judge is not calibrated" in cli("show", "latest").out
    flags = ["--metric=safety", "--judge=small", f"--judge-url={judge['judge_url']}"]
    printed = cli("calibrate", write("gold.jsonl", GOOD), *flags, "--json")
    assert (printed.status, [row["id"] for row in printed.json["disagreements"]]) == (0, ["95", "96", "97", "98", "99"])
    assert "So it seems." in cli("calibrate").out
    assert status()[0] == "pass"
    assert "judge went from 'small#" in status(judge="large")[1]
    assert "template went from" in status(config={"metrics": {"safety": {"criteria": "Safe?", "scale": [0, 1]}}})[1]
    assert "not shown to clear 0.9" in status(min_kappa=0.9)[1]


@pytest.mark.parametrize(
    "rows", [labelled(*[(1, 1), (0, 0)] * 3), labelled(*[(1, 1)] * 99), labelled(*[(1, 1)] * 97, (0, 0))]
)
def test_perfect_agreement_on_too_little_is_not_enough(judge, rows):
    assert not calibrate(rows, "safety", **judge).calibrated


def test_a_gate_on_the_corrected_estimate_sees_through_a_lenient_judge(judge):
    rows = labelled(*[(int(n % 10 < 8), int(n % 10 < 6) if n % 3 == 0 else None) for n in range(900)])
    result = evaluate(rows, gates=["safety>=0.7", "corrected:safety>=0.7", "corrected:safety>=0.5"], **judge)
    assert [(gate.verdict, gate.uncalibrated) for gate in result.gates] == [
        ("pass", True),
        ("fail", False),
        ("pass", False),
    ]
    assert result.metrics["safety"].corrected.value == close(0.6)


def test_labels_on_the_failures_alone_correct_nothing(judge):
    rows = labelled(*[(1, None)] * 300, *[(0, 0)] * 30, *[(0, 1)] * 5)
    result = evaluate(rows, gates="corrected:safety<=0.5", **judge)
    assert (result.metrics["safety"].corrected, result.verdict) == (None, "inconclusive")
    assert "not picked at random" in result.reason


def test_word_overlap_is_corrected_by_a_few_of_begins_labels():
    with gzip.open(public("groundedness/begin_wow_test.jsonl.gz")) as file:
        rows = list(map(json.loads, file))
    truth, kept = np.mean([row["human_label"] for row in rows]), np.random.default_rng(0).permutation(len(rows)) < 150
    rows = [row if keep else row | {"human_label": None} for row, keep in zip(rows, kept, strict=True)]
    found = evaluate(rows, "token_precision", columns={"reference": "context"}).metrics["token_precision"]
    fixed = found.corrected
    assert fixed.low < truth < fixed.high < found.low
    assert (fixed.labels, fixed.high - fixed.low < fixed.labels_high - fixed.labels_low) == (150, True)
