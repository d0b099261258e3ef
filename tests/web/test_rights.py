"""What a user sees who may not see a queue, or may only watch it."""

import re

from playwright.sync_api import expect

from tests.support.waiting import wait_until
from tests.web.site import fetch, real, simulated


def test_a_hidden_queue_is_on_no_page(site, new_page, queue):
    site.admin.create_queue("vault")
    token = site.new_user("outsider", queue, "submit")
    hidden = site.admin.submit(
        simulated("vault", name="hush", job_set="hush", labels={"k": "hush"}, gpus=8, nodes=4)
    )
    printed = site.admin.run(real("vault", "echo hush | tee note"))
    with site.client(token) as outsider:
        own = outsider.submit(simulated(queue, name="mine", gpus=1))
    cookie, admins = site.cookie(token.secret), site.cookie()

    shown = [
        "/",
        "/jobs",
        "/nodes",
        "/node?name=east-0",
        "/queues",
        "/usage",
        "/usage.csv?by=name",
        f"/jobs/{own.id}",
    ]
    shown += [f"/jobs?group={group}&key=k" for group in ("queue", "set", "label")]
    shown += ["/jobs/change?action=cancel&all=yes"]
    tails = "", "/spec", "/files", "/file?path=note", "/output", "/output.txt"
    missing = [f"/jobs/{printed.id}{tail}" for tail in tails]
    for paths, status in ((shown, 200), (missing, 404)):
        for path in paths:
            # The admin goes first, so that whatever is shared has been filled.
            wait_until(
                lambda path=path: re.search("vault|hush|>note<", fetch(site.url + path, cookie=admins).text)
            )
            answer = fetch(site.url + path, cookie=cookie)
            assert answer.status == status, path
            assert "vault" not in answer.text and "hush" not in answer.text, path
    assert fetch(f"{site.url}/queue?name=vault", cookie=cookie).status == 404

    def advice(typed):
        text = fetch(f"{site.url}/jobs?queue={typed}", cookie=cookie).text
        return text.partition('id="none"')[2].partition("</main>")[0]

    for typed in ("vault", "vaults"):
        assert f"There is no queue “{typed}” that you may see" in advice(typed)
        assert "queue=vault" not in advice(typed)
    assert f">{queue}</a>?" in advice(f"x{queue}")
    refresh = {"moorage_shown": "0.", "moorage_hold": "yes"}
    wait_until(lambda: "vault" in fetch(f"{site.url}/queues", cookie=admins, **refresh).text)
    assert "vault" not in wait_until(lambda: fetch(f"{site.url}/queues", cookie=cookie, **refresh).text)

    page = new_page(token.secret)
    page.goto("/node?name=east-0")
    expect(page.get_by_text("A job that you may not see")).to_have_count(8)
    expect(page.get_by_role("button", name="Drain")).to_have_count(0)
    form = {
        "csrf": fetch(f"{site.url}/queues", cookie=cookie).field("csrf"),
        "action": "drain",
        "name": "east-0",
    }
    assert fetch(f"{site.url}/nodes/change", form, cookie=cookie).status == 403
    assert "Drain" not in fetch(f"{site.url}/nodes?cluster=east", cookie=cookie).text
    expect(page.get_by_role("link", name="Policy")).to_have_count(0)
    assert page.goto("/policy").status == 403
    expect(page.get_by_role("heading", name="Not allowed")).to_be_visible()

    page.goto("/jobs")
    names = page.locator("[data-rows] th a")
    expect(names).to_have_text(["mine"])
    site.admin.grant("vault", "watch", users="outsider")
    expect(names).to_have_count(3)
    site.admin.withdraw("vault", "watch", users="outsider")
    expect(names).to_have_text(["mine"])
    site.admin.cancel(hidden)
    site.admin.wait(hidden)


def test_a_watcher_can_neither_read_nor_cancel(site, new_page, queue):
    token = site.new_user("watcher", queue, "watch")
    job = site.admin.submit(real(queue, "echo $SECRET; exec sleep 600", env={"SECRET": "hush"}))
    site.await_states(queue, "running")
    page = new_page(token.secret)

    page.goto(f"/jobs/{job.id}")
    expect(page.get_by_text("You may not read this job's output")).to_be_visible()
    assert fetch(f"{site.url}/jobs/{job.id}/output", cookie=site.cookie(token.secret)).status == 403
    page.get_by_role("link", name="Spec").click()
    expect(page.locator("#spec")).to_contain_text("sleep 600")
    assert "hush" not in page.content()

    page.goto(f"/jobs?queue={queue}")
    page.get_by_label("Tick every row").check()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("lacks the verb 'cancel'")
    assert site.states(queue) == ["running"]
