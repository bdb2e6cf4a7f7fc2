"""Pages that hold their own style and script. Templates escape what they are given, and no other script may run."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scoreloop.core.tabulating import number, span

_PAGES = Path(__file__).with_name("pages")


def page(name: str, script: str | None = None, **values: Any) -> str:
    code = (_PAGES / script).read_text("utf-8") if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; connect-src 'self'"
    return _templates().get_template(name).render(code=code, policy=policy, **values)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": number, "commas": "{:,}".format, "percent": "{:.1%}".format}
    templates.globals["span"] = span
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates
