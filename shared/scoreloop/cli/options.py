"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scoreloop.core.errors import BadInput, shorten
from scoreloop.models.resolve import DEFAULT_JUDGE

Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="The config.", show_default="scoreloop.yaml, if there is one")
]
HomeFolder = Annotated[Path, Option("--home", metavar="DIR", help="Where local runs are stored.")]
SuiteName = Annotated[str | None, Option("--suite", metavar="NAME", help="A suite in the config.")]
Metrics = Annotated[
    list[str] | None,
    Option("--metric", metavar="NAME[:KEY=VALUE,…]", help="A metric to compute. Repeat it for more."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="The column, or the path into one, that plays a role."),
]
Labels = Annotated[list[str] | None, Option("--label", metavar="KEY=VALUE", help="A label to store with the run.")]
Joins = Annotated[list[str] | None, Option("--join", metavar="FILE", help="Add this dataset's columns to each row.")]
JoinKey = Annotated[
    str | None, Option("--on", metavar="KEY", help="The column to join on, or OURS=THEIRS.", show_default="id")
]
RowsOut = Annotated[
    Path | None, Option("--rows-out", metavar="FILE", help="Write the rows and their scores: .jsonl, .csv, .parquet.")
]
REPORT_HELP = "Write a report: .html, .md for a pull request, or .xml for JUnit. Repeat it for more."
JudgmentsOut = Annotated[
    Path | None, Option("--judgments-out", metavar="FILE.jsonl", help="Write the pairwise judgments.")
]
Run = Annotated[str, Argument(help="A run's id. For a local run also a unique part of it, or `latest`.")]
Gates = Annotated[
    list[str] | None, Option("--gate", metavar="EXPR", help="Such as 'rouge_l>=0.3' or 'no_regression:rouge_l'.")
]
Baseline = Annotated[
    str | None,
    Option("--baseline", metavar="RUN|FILE", help="What to compare with, or `none`.", show_default="the pinned run"),
]
Slices = Annotated[list[str] | None, Option("--slice", metavar="COLUMN", help="Give each metric by this column too.")]
Cluster = Annotated[
    str | None,
    Option(
        "--cluster", metavar="COLUMN", help="Rows that share it are not independent.", show_default="conversation_id"
    ),
]
Confidence = Annotated[
    float | None,
    Option("--confidence", metavar="P", help="A gate passes only if its whole interval, at 0.95 say, clears the bar."),
]
MinCoverage = Annotated[
    float | None,
    Option(
        "--min-coverage", metavar="SHARE", help="Of the rows, that a gated metric must apply to.", show_default="0.9"
    ),
]
Judge = Annotated[
    str | None,
    Option("--judge", metavar="MODEL", help="A Gemini model, or one in the config.", show_default=DEFAULT_JUDGE),
]
JudgeUrl = Annotated[
    str | None, Option("--judge-url", metavar="BASE_URL", help="The judge is a model of this OpenAI-compatible server.")
]
Project = Annotated[str | None, Option("--project", metavar="ID", help="The Google Cloud project.")]


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or found.setdefault(key.strip(), value) != value:
            raise BadInput(f"{option} {shorten(text)}: write it as KEY=VALUE, and each key once")
    return found
