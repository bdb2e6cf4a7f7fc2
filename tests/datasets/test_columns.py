import pytest

from scoreloop import BadInput, evaluate
from scoreloop.datasets.columns import assign_roles


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        ("Question,Answer,groundTruth", {"prompt": "Question", "response": "Answer", "reference": "groundTruth"}),
        ("answer,response", {"response": "response", "reference": "answer"}),
        ("output,response", {"response": "response"}),
        ("prediction,references", {"response": "prediction", "reference": "references"}),
        ("answer,prediction", {"response": "prediction", "reference": "answer"}),
        ("label,prediction", {"label": "label", "prediction": "prediction"}),
    ],
)
def test_roles(names, roles):
    assert assign_roles(names.split(","), {}).roles == roles


def test_two_candidates_for_a_needed_role_are_never_guessed_between():
    rows = [{"output": "a", "completion": "b", "reference": "b"}]
    for metrics in (None, "exact_match"):
        with pytest.raises(BadInput, match="'output', 'completion' could each be the response"):
            evaluate(rows, metrics)
    assert evaluate(rows, columns={"response": "completion"}).metrics["exact_match"].value == 1


def test_two_candidates_for_a_role_that_is_not_needed_stop_nothing():
    assert evaluate([{"input": "a", "question": "b", "response": "c"}]).columns == {"response": "response"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": {"reference": "gold"}}, "no column 'gold' for the reference; there are 'response'"),
        ({"columns": {"refrence": "response"}}, "did you mean 'reference'"),
        ({"metrics": "bleu"}, "bleu: no column is the reference"),
    ],
)
def test_missing_columns(options, cause):
    with pytest.raises(BadInput, match=cause):
        evaluate([{"response": "a"}], **options)


def test_only_a_response_column_gets_the_metrics_that_need_no_more():
    result = evaluate([{"response": "a"}, {"response": ""}])
    assert {name: summary.value for name, summary in result.metrics.items()} == {"non_empty": 0.5}
