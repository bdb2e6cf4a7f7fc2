import pytest

from scoreloop import evaluate
from tests.support.data import read_jsonl, write
from tests.support.scoring import suite


def test_a_function_that_raises_fails_its_row_only():
    def words_per_coin(response, cost):
        return len(response.split()) / cost, "counted"

    rows = [{"response": "a b", "cost": 4}, {"response": "a", "cost": 0}, {"response": "a"}]
    result = evaluate(rows, [words_per_coin], rows_out="o.jsonl").metrics["words_per_coin"]
    assert (result.value, result.scored, result.failed, result.skipped) == (0.5, 1, 1, 1)
    assert "ZeroDivisionError" in str(read_jsonl("o.jsonl")[1])


@pytest.mark.parametrize("returned", [float("nan"), "good", [1]])
def test_only_a_finite_number_is_a_score(returned):
    def odd(response):
        return returned

    assert evaluate([{"response": "a"}], [odd]).metrics["odd"].failed == 1


def test_two_closures_of_one_source_do_not_share_results():
    def giving(score):
        def constant(response):
            return score

        return evaluate([{"response": "a"}], [constant]).metrics["constant"].value

    assert [giving(0), giving(1)] == [0, 1]


def test_a_function_is_named_in_the_config_and_gated(cli):
    write("house_rules.py", "def polite(response):\n    return 'please' in response\n")
    write("a.jsonl", [{"response": "please"}, {"response": "now"}])
    suite(config={"metrics": {"polite": "house_rules:polite"}}, gates=["polite>=0.9"])
    printed = cli("run", "a.jsonl", "--json")
    assert (printed.status, printed.json["metrics"]["polite"]["value"]) == (1, 0.5)


def test_a_parameter_that_the_data_lacks_is_named():
    def needy(response, tone):
        return 1

    assert "takes 'tone'" in evaluate([{"response": "a"}], [needy]).metrics["needy"].reason


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("refused in-the-environment", "refused [key]"),
        (
            "403 for url: https://a.example/v1/ask?key=hunter2hunter2&q=1 (twice)",
            "https://a.example/v1/ask?[key] (twice)",
        ),
        ("Max retries exceeded with url: /ask?sig=hunter2hunter2 (Caused by", "url: /ask?[key] (Caused by"),
        ("cannot reach postgres://app:hunter2hunter2@db/x", "postgres://[key]@db/x"),
        ("sent {'Authorization': 'Bearer hunter2hunter2'}", "{'Authorization': 'Bearer [key]'}"),
        ("sent {'x-api-key': 'hunter2hunter2'}", "{'x-api-key': '[key]'}"),
        ("Incorrect key provided: sk-proj-hunter2hunter2hunter2", "Incorrect key provided: [key]"),
        ("no token in 'Is it so?' at row 3", "no token in 'Is it so?' at row 3"),
    ],
)
def test_a_key_in_an_exception_is_not_stored(monkeypatch, text, kept):
    monkeypatch.setenv("TEAM_API_KEY", "in-the-environment")

    def broken(prompt):
        raise RuntimeError(text)

    rows = [{"prompt": "Hi"}]
    as_metric = evaluate([rows[0] | {"response": "a"}], [broken]).metrics["broken"]
    as_model = evaluate(rows, "non_empty", candidate=broken).metrics["non_empty"]
    assert [kept in one.reason for one in (as_metric, as_model)] == [True, True]
