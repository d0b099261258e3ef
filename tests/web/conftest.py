"""One installation and one browser for the whole folder. Each test has a queue and a login of its own."""

import itertools
import os
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from moorage import Client
from moorage_cli.local.programs import MissingProgram
from tests.support.browser import OFFLINE_FLAGS, chromium
from tests.support.installation import Installation
from tests.support.waiting import wait_until
from tests.web.site import PATIENCE_MS, TRACE_URL, Site

_numbers = itertools.count()


@pytest.fixture(scope="package")
def site():
    with Installation() as installation:
        installation.up("--cpu", "8", "--memory", "8Gi", env={"MOORAGE_TRACE_URL": TRACE_URL})
        flags = "--name=east", "--nodes=4", "--racks=2", "--taint=simulated"
        command = [*installation.command, "executor", "simulated", *flags]
        with (
            subprocess.Popen(command, env=installation.env) as executor,
            Client(home=installation.home) as admin,
        ):
            try:
                wait_until(lambda: len(admin.executors()) == 2)
                yield Site(installation, admin)
            finally:
                executor.kill()


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running in this thread, so it must end before other folders' tests."""
    try:
        program = chromium()
    except MissingProgram as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)


@pytest.fixture
def new_page(browser, site):
    """Makes pages, each in a profile of its own. An error in any script, or a broken policy, fails."""
    contexts, errors = [], []

    def note(message):
        # The pages' own refusals, which the tests look at, are logged as failed loads.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            errors.append(message.text)

    def make(token=site.token, **options):
        contexts.append(context := browser.new_context(base_url=site.url, **options))
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note)
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.on(
            "dialog", lambda dialog: (errors.append(f"A script ran: {dialog.message}"), dialog.dismiss())
        )
        context.on("request", lambda one: one.url.startswith("http://127.0.0.1:") or errors.append(one.url))
        if token:
            context.add_cookies([{**site.login(token), "url": site.url}])
        return context.new_page()

    yield make
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page(new_page):
    """Signed in as the admin."""
    return new_page()


@pytest.fixture
def queue(site):
    """Its jobs are gone from the nodes afterwards."""
    name = f"team-{next(_numbers)}"
    site.admin.create_queue(name)
    yield name
    if jobs := site.admin.jobs(queue=name, states=["queued", "leased", "running"]):
        site.admin.cancel(*jobs)
        site.admin.wait(*jobs)
