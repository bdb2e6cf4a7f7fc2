"""scoreloop.yaml, from the examples' own."""

from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from scoreloop.core.config import Config, load_config
from scoreloop.core.errors import BadInput
from scoreloop.core.yaml_file import line_finder, read_yaml
from tests.fuzz.mutations import edited, examples, reshaped

TEXTS = [path.read_text() for path in sorted((Path(__file__).parents[2] / "examples").glob("*/scoreloop.yaml"))]
SMALL = """suites:
  a: &a {metrics: [{rouge_l: {stem: true}}], labels: {x: "y"}}
  b: {<<: *a, dataset: d.csv, schedule: '0 * * * *', time_zone: UTC, confidence: 0.9}
"""
WORDS = [
    *(f" !!{tag} " for tag in ("str", "int", "set", "map", "seq", "binary", "omap", "pairs", "null", "python/name:x")),
    *(" &a ", " *a ", "<<: ", "? ", "- ", ": ", "---\n", "%YAML 1.1\n", "|\n", "${X}", "${X:-y}", "\\U99999999"),
]
FILE = Path("scoreloop.yaml")


def check_refused_or_usable(text):
    FILE.write_text(text, errors="surrogatepass")
    try:
        config = load_config(FILE)
    except BadInput as error:
        refusal = str(error)
    else:
        assert isinstance(config, Config)
        assert config.to_bytes()
        assert line_finder(FILE)(("suites", "a")) >= 1
        return
    assert refusal.startswith("scoreloop.yaml")


@examples(200)
@given(edited(st.just(SMALL), WORDS))
def test_any_yaml_is_refused_or_usable(text):
    check_refused_or_usable(text)


@examples(60)
@given(reshaped(st.sampled_from([yaml.safe_load(text) for text in TEXTS])))
def test_any_settings_are_refused_or_usable(settings):
    check_refused_or_usable(yaml.safe_dump(settings).replace("${", "${UNSET:-"))


@examples(60)
@given(st.dictionaries(st.text(min_size=1), st.text().filter(lambda text: "${" not in text), max_size=3))
def test_text_stays_text(labels):
    FILE.write_text(yaml.safe_dump(labels))
    assert read_yaml(FILE) == labels
