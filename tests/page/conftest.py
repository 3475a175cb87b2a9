import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.product import oomtape


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a command's page. It must ask for nothing but itself, and log nothing."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    complaints = []

    def open_page(*command):
        file = tmp_path / "page.html"
        result = oomtape(*command, "--html", file)
        assert result.returncode == 0, result.stderr
        assert file.stat().st_size < 5_000_000
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("request", lambda it: it.url == file.as_uri() or complaints.append(it.url))
        page.goto(file.as_uri())
        page.wait_for_selector(".drawing > svg:empty", state="detached", strict=False)
        page.data = json.loads(re.search(r'json">(.*?)</script>', file.read_text())[1])
        return page

    yield open_page
    context.close()
    assert complaints == []
