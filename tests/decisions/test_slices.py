import pytest

from scoreloop import BadInput, evaluate
from tests.support.data import close
from tests.support.scoring import suite

TEXT = "the cat sat on the mat"


def rows(**wrong):
    return [
        {
            "language": language,
            "reference": TEXT,
            "response": "the dog" if n < count else TEXT,
            "baseline_model_response": TEXT,
        }
        for n in range(200)
        for language, count in wrong.items()
    ]


def test_a_slice_is_what_its_rows_give_alone():
    suite(shard_rows=77, slices="Language")
    data = rows(de=50, en=3)
    for name, summary in evaluate(data).metrics.items():
        found, alone = summary.slices["Language"]["de"], evaluate(data[::2]).metrics[name]
        assert [found.value, found.low, found.scored, found.baseline.high] == close(
            [alone.value, alone.low, 200, alone.baseline.high]
        )


def test_spellings_blanks_and_paths():
    data = [{"response": "a", "meta": {"topic": topic}} for topic in ("Tax", " tax", "\uff34AX", None, "", 1, "1.0")]
    found = evaluate(data, slices="meta.topic").metrics["non_empty"].slices["meta.topic"]
    assert {value: one.scored for value, one in found.items()} == {"Tax": 3, "(none)": 2, "1": 2}


@pytest.mark.parametrize(
    ("gate", "verdict", "words"),
    [
        ("exact_match>=0.8", "pass", ""),
        ("exact_match>=0.8 where language=DE", "fail", "0.7500 misses"),
        ("exact_match>=0.8 where language = 'en'", "pass", "0.9850"),
        ("exact_match>=0.8 per language", "fail", "for 'de'"),
        ("exact_match>=0.7 per language", "pass", "'de', 'en'"),
        ("exact_match>=0.8 where language=fr", "inconclusive", "there are 'de', 'en'"),
        ("no_regression:corpus_chrf where language=en", "pass", ""),
        ("no_regression:corpus_chrf per language", "fail", "for 'de'"),
    ],
)
def test_gates(gate, verdict, words):
    [found] = evaluate(rows(de=50, en=3), "exact_match", gate).gates
    assert (found.verdict, words in found.reason) == (verdict, True)


def test_only_slices_that_stand_out_among_so_many_have_regressed(cli):
    result = evaluate(rows(de=30, fr=7, **{f"l{n}": 0 for n in range(30)}), "exact_match", slices="language")
    assert result.metrics["exact_match"].slices["language"]["fr"].baseline.change == "worse"
    assert [(one.value, one.difference) for one in result.regressed_slices] == [("de", close(-0.15))]
    assert [line.split()[1] for line in cli("show", "latest").out.splitlines() if "regressed" in line] == ["de"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"slices": "id"}, "over 500 values"), ({"slices": "x"}, "no column 'x'"), ({"cluster": "x"}, "no column 'x'")],
)
def test_mistakes(options, cause):
    with pytest.raises(BadInput, match=cause):
        evaluate([{"id": n, "response": "a"} for n in range(501)], **options)


@pytest.mark.parametrize("metric", ["exact_match", "corpus_chrf", "f1", "auc_roc"])
def test_copies_within_a_cluster_add_no_certainty(metric):
    def case(n):
        predicted = {"label": n % 2, "prediction": int(n % 2 != (n % 7 == 0)), "score": n % 2 * 0.3 + n % 7 / 25}
        return (
            {"task": n, "reference": TEXT, "response": TEXT if n % 3 else "the dog"}
            | predicted
            | {"score": 0.2 + 0.5 * predicted["prediction"]}
        )

    def width(data, **options):
        summary = evaluate(data, metric, **options).metrics[metric]
        return summary.high - summary.low

    suite(shard_rows=150)
    once = list(map(case, range(100)))
    assert width(once * 9, cluster="task") == pytest.approx(width(once), rel=0.25)
    assert width(once * 9) < width(once) / 2


def test_a_conversation_is_a_cluster_unless_told_otherwise():
    data = [{"conversation_id": n // 10, "response": "a"} for n in range(100)]
    by_default, apart = (evaluate(data, cluster=cluster) for cluster in (None, "none"))
    assert (by_default.cluster, apart.cluster) == ("conversation_id", None)
    assert by_default.metrics["non_empty"].low < 0.75 < 0.95 < apart.metrics["non_empty"].low
