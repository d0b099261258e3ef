"""The overview, nodes, queues, usage and the policy, also during outages."""

import csv
import os
import signal
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from subprocess import Popen
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from moorage import InvalidInput
from moorage_cli.local.ports import LOOPBACK, reserve_port
from tests.support.waiting import wait_until
from tests.web.site import PATIENCE_MS, fetch, real, simulated


def forget(site, executor):
    wait_until(lambda: any((one.name, one.state) == (executor, "silent") for one in site.admin.executors()))
    site.admin.forget_executor(executor)


def test_the_overview_shows_use_shares_and_what_needs_attention(site, page, queue):
    site.admin.submit(simulated(queue, gpus=8, array=range(5)))
    page.goto("/")
    expect(page.locator("#totals")).to_contain_text("32 of 32")
    expect(page.locator("#totals .tile strong")).to_contain_text(["4", "1"])
    expect(page.locator("#totals")).to_contain_text("in 1 queue")
    expect(page.locator(f"#queue-{queue} .number")).to_have_text(["32", "32", "8", "4", "1"])
    expect(page.locator("#history figcaption strong")).to_have_text(["GPU", "CPU", "Memory", "Jobs"])
    page.get_by_role("link", name="7d").click()
    expect(page.locator("#history .axis").first).to_contain_text("7d ago")

    site.admin.pause("new drivers")
    try:
        expect(page.locator("#attention")).to_contain_text("new drivers")
    finally:
        site.admin.resume()

    command = [*site.installation.command, "executor", "simulated", "--name=fickle", "--nodes=1", "--taint=x"]
    with Popen(command, env=site.installation.env) as executor:
        try:
            wait_until(lambda: len(site.admin.executors()) == 3)
        finally:
            executor.kill()
    forget(site, "fickle")
    expect(page.locator("#attention")).to_contain_text("1 lost executor. fickle.")
    page.locator("#attention .note", has_text="fickle").get_by_role("link").click()
    expect(page.locator(".node.lost .label")).to_have_text(["fickle-0"])


def test_the_overview_tells_of_a_quarantined_node_until_it_is_released(site, page, queue, tmp_path):
    flags = "--name=bad", "--cpu=8", "--memory=1Gi", f"--state-dir={tmp_path}"
    command = [*site.installation.command, "executor", "host", *flags]

    def is_out():
        site.admin.wait(site.admin.submit(real(queue, 'test "$TZ" != BAD', array=range(14))))
        return site.admin.nodes(executor="bad")[0].health == "quarantined"

    with Popen(command, env={**site.installation.env, "TZ": "BAD"}) as executor:
        try:
            wait_until(lambda: site.admin.nodes(executor="bad"))
            wait_until(is_out)
            page.goto("/")
            notice = page.locator("#attention .note", has_text="In quarantine")
            expect(notice).to_contain_text("failing every job: bad.")
            notice.get_by_role("link").click()
            page.locator(".node.quarantined", has_text="bad").click()
            page.wait_for_url("/node?*")
            page.get_by_role("button", name="Release").click()
            page.get_by_role("button", name="Release the node").click()
            expect(page.locator("#state")).to_have_text("ready")
            page.goto("/")
            expect(page.locator("#totals")).to_be_visible()
            expect(notice).to_have_count(0)
        finally:
            executor.kill()
            forget(site, "bad")


def test_the_overview_tells_that_the_read_model_lags_until_it_has_caught_up(site, page, queue):
    page.goto("/")
    notice = page.locator("#attention .note", has_text="The read model lags")
    ingester = site.installation.pid("ingester")
    os.kill(ingester, signal.SIGSTOP)
    try:
        site.admin.submit(simulated(queue, hold=True))
        expect(notice).to_contain_text("behind. Check the ingester")
    finally:
        os.kill(ingester, signal.SIGCONT)
    expect(notice).to_have_count(0)


def test_the_map_leads_to_each_gpus_holder_and_a_node_is_drained_and_opened(site, page, queue):
    job = site.admin.submit(simulated(queue, name="holder", gpus=2))
    site.await_states(queue, "running")
    node = site.admin.job(job).node
    page.goto("/nodes?cluster=east")
    expect(page.locator(".rack h3 a")).to_have_text(["east-r0", "east-r1"])
    expect(page.locator(f'.gpus i[title^="Job {job.id},"]')).to_have_count(2)
    expect(page.locator("#holders tbody tr")).to_contain_text([queue])

    page.get_by_role("link", name=node).click()
    expect(page.locator(".devices li")).to_contain_text(["holder", "holder", *["Free"] * 6])
    page.wait_for_load_state()
    page.get_by_role("button", name="Drain").click()
    page.get_by_label("Also stop the jobs").check()
    page.get_by_role("button", name="Drain the node").click()
    expect(page.locator("#state")).to_have_text("drained")
    assert [one.name for one in site.admin.nodes(cordoned=True)] == [node]

    page.get_by_role("button", name="Uncordon").click()
    page.get_by_role("button", name="Uncordon the node").click()
    expect(page.locator("#state")).to_have_text("ready")


def test_a_whole_executor_is_drained_and_opened_from_its_clusters_map(site, page, queue):
    site.admin.submit(simulated(queue, gpus=1))
    site.await_states(queue, "running")
    page.goto("/nodes?cluster=east&q=east-1")
    expect(page.locator("#executor-east p")).to_have_text("east 4 nodes")
    try:
        page.get_by_role("button", name="Drain").click()
        expect(page.get_by_role("dialog")).to_contain_text("Drain every node of east?")
        page.get_by_label("Also stop the jobs").check()
        page.get_by_role("button", name="Drain them all").click()
        expect(page.locator("#executor-east .badge")).to_contain_text("drain")
        site.await_states(queue, "queued")
        page.reload()
        expect(page.locator("#executor-east .badge")).to_have_text("drained")
        assert len(site.admin.nodes(cordoned=True)) == 4
    finally:
        page.reload()
        page.get_by_role("button", name="Uncordon").click()
        page.get_by_role("button", name="Uncordon them all").click()
    site.await_states(queue, "running")


def test_who_has_the_gpus_leaves_out_those_who_have_none(site, page, queue):
    site.admin.submit(simulated(queue, cpu=1))
    site.await_states(queue, "running")
    page.goto("/nodes?cluster=east")
    expect(page.locator("#holders")).to_contain_text("Nobody")

    site.admin.submit(simulated(queue, gpus=0.5))
    expect(page.locator("#holders td.number").last).to_have_text("0.5")


def test_queues_are_a_tree(site, page, queue):
    site.admin.create_queue("lab", weight=3)
    site.admin.update_queue(queue, parent="lab", cap={"gpu": 2})
    site.admin.submit(simulated(queue, gpus=1, array=range(3)))
    page.goto("/queues")
    expect(page.locator("#queue-lab + tr th")).to_have_text(queue)
    expect(page.locator("#queue-lab .number")).to_have_text(["3", "2", "3", *["\N{EN DASH}"] * 2, "2", "1"])

    page.get_by_role("link", name=queue).click()
    expect(page.locator("#facts")).to_contain_text("cap: 1")


def test_usage_is_exported_without_formulas(site, page, queue):
    site.admin.run(simulated(queue, "sleep", "0.1", name="=1+1", gpus=1))
    page.goto(f"/usage?queue={queue}")
    page.get_by_label("Name").check()
    expect(page.locator("tbody th")).to_have_text([queue, "=1+1"])

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    [row] = csv.DictReader(Path(download.value.path()).read_text().splitlines())
    assert (row["queue"], row["name"], row["jobs"]) == (queue, "'=1+1", "1")
    assert float(row["gpu_hours_requested"]) > 0


def test_the_policy_shows_what_each_revision_changed_and_a_refusal(site, page):
    source = site.admin.policy().source
    page.goto("/policy")
    expect(page.locator("#revision")).to_have_text("Revision 0")

    site.admin.apply_policy(source.replace("12h", "6h"))
    site.admin.apply_policy(source.replace("12h", "3h"))

    expect(page.locator("ins")).to_contain_text("half-life: 3h")
    expect(page.locator("del")).to_contain_text("half-life: 6h")
    page.get_by_role("link", name="Revision 1").click()
    expect(page.locator("del")).to_contain_text("half-life: 12h")

    with pytest.raises(InvalidInput):
        site.admin.apply_policy("actions: dance")
    page.goto("/")
    expect(page.locator("#attention")).to_contain_text("A policy was refused")


def test_every_page_fits_a_phone_and_the_theme_is_kept(site, new_page, queue):
    job = site.admin.submit(simulated(queue, name="long-" * 25, job_set="set-" * 200, gpus=1))
    page = new_page(viewport={"width": 360, "height": 700}, color_scheme="dark")
    paths = "/", "/jobs", "/jobs?group=set", f"/jobs/{job.id}", "/nodes", "/node?name=east-0", "/queues"
    paths += "/nodes?cluster=east", f"/jobs?queue={'x' * 200}"
    for path in (*paths, f"/queue?name={queue}", "/usage?by=set", "/policy"):
        wait_until(lambda path=path: page.goto(path).status == 200)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    background = "getComputedStyle(document.documentElement).backgroundColor"
    dark = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    assert page.goto("/nowhere").status == 404
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    assert page.evaluate(background) != dark


def test_another_api_takes_the_login_and_does_what_it_can_without_postgresql(site, page):
    with ExitStack() as held:
        silent = f"postgresql://moorage@{LOOPBACK}:{reserve_port(held)}/moorage"
        url, _ = held.enter_context(site.another_api(MOORAGE_DATABASE_URL=silent))
        assert page.goto(f"{url}/jobs").status == 503
        expect(page.get_by_role("main")).to_contain_text("PostgreSQL")
        assert "east-r0" in fetch(f"{url}/nodes", cookie=site.cookie()).text
    expect(page.locator("#offline")).to_contain_text("Moorage does not answer.")


def test_an_api_stops_without_a_traceback_while_a_page_waits(site, capfd):
    with site.another_api() as (url, api), closing(HTTPConnection(urlsplit(url).netloc)) as waiting:
        cookie = site.cookie()
        fetch(f"{url}/queues", cookie=cookie)
        # No version is newer than one from the end of time.
        headers = {"Cookie": cookie, "Moorage-Shown": f"{1 << 60}.", "Moorage-Hold": "yes"}
        waiting.request("GET", "/queues", headers=headers)
        fetch(f"{url}/queues", cookie=cookie)
        api.terminate()
        assert api.wait(PATIENCE_MS / 1000) == 0
    assert "CancelledError" not in capfd.readouterr().err


def test_a_page_says_that_no_scheduler_answers_and_comes_back(site, page):
    scheduler = site.installation.pid("scheduler")
    os.kill(scheduler, signal.SIGSTOP)
    try:
        assert page.goto("/nodes?q=east-1").status == 503
        expect(page.get_by_role("main")).to_contain_text("No scheduler answers")
    finally:
        os.kill(scheduler, signal.SIGCONT)
    expect(page.locator(".node .label")).to_have_text(["east-1"])
