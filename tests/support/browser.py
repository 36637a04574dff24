"""A page in real Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "the tests need chromium on the PATH: `make test` installs it"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser
