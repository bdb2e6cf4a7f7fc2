import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from infra.local.tools import chromium
from tests.support.tools import needing_tools

HOSTILE = '</script><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
ARABIC, LONG = "أين طلبي؟ لم يصل بعد.", "a long answer " * 7500


@pytest.fixture(scope="package")
def browser():
    with needing_tools(), sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium(), args=[only_loopback])


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    assert (faults, page.evaluate("window.hacked")) == ([], None)
    page.close()


@contextmanager
def reviewing(*arguments, ending=signal.SIGINT):
    command = [sys.executable, "-m", "scoreloop", "review", "--json", "--by=tester", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.send_signal(ending)
