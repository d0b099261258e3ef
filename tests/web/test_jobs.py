"""The list of jobs: finding, watching and changing them."""

import re
from datetime import timedelta

from playwright.sync_api import expect

from moorage_api.web.words import duration
from tests.support.waiting import wait_until
from tests.web.site import MARKUP, simulated


def names(page):
    return page.locator("[data-rows] th a")


def confirm(page, action, question):
    page.get_by_role("button", name=action, exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{question}?")
    page.get_by_role("button", name=question).click()


def test_filtering_searching_sorting_and_grouping_are_kept_in_the_url(site, page, queue):
    site.admin.submit_many(
        [
            simulated(queue, "true", name="beta", job_set="night", labels={"model": "wide"}),
            simulated(queue, "false", name="alpha", job_set="night", labels={"model": "deep"}),
            simulated(queue, name="gamma", labels={"model": "wide"}),
        ]
    )
    site.await_states(queue, "succeeded", "failed", "running")
    page.goto("/jobs")
    page.get_by_label("Queue", exact=True).fill(queue)
    expect(page).to_have_url(f"/jobs?queue={queue}")
    expect(names(page)).to_have_text(["gamma", "alpha", "beta"])

    page.get_by_role("link", name="Name", exact=True).click()
    expect(names(page)).to_have_text(["alpha", "beta", "gamma"])
    page.get_by_label("Search jobs").fill("set:night")
    expect(names(page)).to_have_text(["alpha", "beta"])
    page.get_by_role("link", name="Failed 1").click()
    expect(names(page)).to_have_text(["alpha"])
    page.reload()
    expect(names(page)).to_have_text(["alpha"])
    page.go_back()
    expect(names(page)).to_have_text(["alpha", "beta"])
    page.wait_for_load_state()
    page.get_by_label("Search jobs").fill("state:running")
    expect(names(page)).to_have_text(["gamma"])
    page.get_by_role("link", name="All 3").click()
    expect(names(page)).to_have_count(3)
    page.get_by_label("Search jobs").fill("GAM")
    expect(names(page)).to_have_text(["gamma"])
    page.get_by_label("Search jobs").fill("delta")
    expect(page.get_by_text("No job matches")).to_be_visible()

    groups = page.locator("#groups tbody th")
    page.goto(f"/jobs?queue={queue}&group=queue&sort=value")
    expect(groups).to_have_text([queue])
    for group, values in (("user", [site.admin.whoami().name]), ("set", ["No set", "night"])):
        page.get_by_label("Group by").select_option(group)
        expect(groups).to_have_text(values)
    page.get_by_label("Group by").select_option("state")
    expect(groups).to_have_count(3)
    page.get_by_label("Group by").select_option("label")
    page.get_by_label("Label to group by").fill("model")
    expect(groups).to_have_text(["deep", "wide"])
    page.get_by_role("link", name="wide").click()
    expect(names(page)).to_have_text(["gamma", "beta"])


def test_a_mistyped_queue_leads_to_the_nearest_name(site, page, queue):
    site.admin.create_queue("vision")
    site.admin.submit_many(simulated("vision", name=name, hold=True) for name in ("resnet", "other"))
    page.goto("/jobs")
    page.get_by_label("Search jobs").fill("resnet queue:Visoin")
    expect(page.locator("#none")).to_contain_text("There is no queue “Visoin”")
    page.get_by_role("link", name="vision").click()
    expect(page).to_have_url("/jobs?q=resnet&queue=vision")
    expect(names(page)).to_have_text(["resnet"])

    page.get_by_label("Queue", exact=True).fill(MARKUP)
    expect(page.locator("#none p")).to_have_text(
        [f"There is no queue “{MARKUP}”", "The queue tree has their names."]
    )
    page.get_by_label("Queue", exact=True).fill(queue)
    expect(page.locator("#none")).to_contain_text("No job matches")


def test_a_sweep_and_a_gang_are_one_row_each_and_open_in_pages(site, page, queue):
    site.admin.submit(
        simulated(queue, "{program}", name="sweep", grid={"program": ["true"] * 58 + ["false"] * 2})
    )
    site.admin.submit(simulated(queue, name="gang", nodes=2))
    page.goto(f"/jobs?queue={queue}")
    expect(names(page)).to_have_text(["gang", "sweep"])
    expect(page.locator("[data-rows] .state")).to_have_text(["2 running", "58 succeeded, 2 failed"])
    gang, sweep = (page.locator("[data-rows] tr", has_text=name) for name in ("gang", "sweep"))
    expect(gang.locator(".number")).to_have_text([re.compile(r"\d+\w ago"), re.compile(r"\d+\w")])
    expect(gang.locator("time[data-form=since]")).to_be_visible()
    tasks = site.admin.jobs(queue=queue, search="sweep")
    first, last = min(task.started_at for task in tasks), max(task.ended_at for task in tasks)
    expect(sweep.locator("time")).to_have_attribute("datetime", first.isoformat(timespec="milliseconds"))
    expect(sweep.locator(".number").last).to_have_text(duration((last - first) // timedelta(microseconds=1)))

    site.admin.submit(simulated(queue, name="too large", nodes=5, gpus=8))
    expect(page.locator("[data-rows] .state").first).to_contain_text("5 queued: ")
    expect(page.locator("[data-rows] tr").first.locator(".number")).to_have_text(["", ""])

    names(page).last.click()
    expect(names(page)).to_have_count(50)
    page.get_by_role("link", name="Next").click()
    expect(names(page)).to_have_count(10)
    expect(page.locator("[data-rows] tr").last).to_contain_text("program=false")


def test_a_change_shows_without_disturbing_the_reader(site, page, queue):
    first = site.admin.submit(simulated(queue, name="first", hold=True))
    page.goto(f"/jobs?queue={queue}&q=s")
    page.get_by_label("Search jobs").focus()
    page.evaluate("search.value = 'half typed'; search.setSelectionRange(1, 4)")

    site.admin.release(first)
    site.admin.submit(simulated(queue, name="second"))

    expect(page.locator("[data-rows] .badge")).to_have_text(["running", "running"])
    held = "[document.activeElement.id, search.value, search.selectionStart, search.selectionEnd]"
    assert page.evaluate(held) == ["search", "half typed", 1, 4]

    page.get_by_label(f"Job {first.id}", exact=True).check()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('[data-rows] th a'))")
    site.admin.submit(simulated(queue, name="last"))
    site.admin.cancel(first)
    expect(page.locator("[data-rows] .badge")).to_have_text(["running", "cancelled"])
    assert page.evaluate("String(getSelection())") == "second"
    page.get_by_label(f"Job {first.id}", exact=True).uncheck()
    expect(names(page)).to_have_text(["last", "second", "first"])


def test_more_tabs_than_connections_all_stay_current_and_a_hidden_one_rests(site, page, queue):
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for tab in tabs:
        tab.goto(f"/jobs?queue={queue}")
    hide = "hidden => { Object.defineProperty(document, 'hidden', {value: hidden, configurable: true}); "
    hide += "document.dispatchEvent(new Event('visibilitychange')) }"
    page.evaluate(hide, True)

    site.admin.submit(simulated(queue, name="news"))

    for tab in tabs[1:]:
        expect(names(tab)).to_have_text(["news"])
    assert names(page).count() == 0
    page.evaluate(hide, False)
    expect(names(page)).to_have_text(["news"])


def test_ticked_jobs_are_reprioritized_cancelled_and_retried_after_a_question(site, page, queue):
    jobs = site.admin.submit_many(simulated(queue, name=f"job-{number}") for number in range(3))
    site.await_states(queue, "running", "running", "running")
    page.goto(f"/jobs?queue={queue}")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()

    def tick(*chosen):
        for job in chosen:
            page.get_by_label(f"Job {job.id}", exact=True).check()

    tick(*jobs[:2])
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("link", name="Go back").click()
    page.get_by_role("button", name="Reprioritize").click()
    expect(page.get_by_label("New priority")).to_be_focused()
    page.keyboard.type("7")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("Gave 2 jobs priority 7.")
    assert [(job.priority, job.state) for job in site.admin.jobs(queue=queue)] == [
        (priority, "running") for priority in (0, 7, 7)
    ]

    tick(*jobs[:2])
    confirm(page, "Cancel", "Cancel 2 jobs")
    expect(page.locator("[data-rows] .badge")).to_have_text(["running", "cancelled", "cancelled"])

    page.get_by_label("Tick every row").check()
    confirm(page, "Retry", "Retry 2 jobs")
    site.await_states(queue, "running", "running", "running")


def test_the_question_counts_the_rest_of_a_gang_but_not_of_a_sweep(site, page, queue):
    gang = site.admin.submit(simulated(queue, nodes=3, hold=True))
    sweep = site.admin.submit(simulated(queue, array=range(3), hold=True))
    page.goto(f"/jobs?queue={queue}&fold=no")
    for job in (gang.first + 1, sweep.first):
        page.get_by_label(f"Job {job}", exact=True).check()

    confirm(page, "Cancel", "Cancel 4 jobs")

    expect(page.locator("#toast")).to_have_text("Cancelled 4 jobs.")
    site.await_states(queue, *["cancelled"] * 4, "queued", "queued")


def test_all_that_match_means_those_that_were_counted(site, page, queue):
    site.admin.submit_many(simulated(queue, name=f"doomed-{number}", hold=True) for number in range(60))
    spared = [site.admin.submit(simulated(queue, name="spared", hold=True))]
    page.goto(f"/jobs?queue={queue}&q=doomed")
    page.get_by_label("All 60 that match").check()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("Cancel 60 jobs?")

    spared.append(site.admin.submit(simulated(queue, name="doomed-too-late", hold=True)))
    page.get_by_role("button", name="Cancel 60 jobs").click()

    wait_until(lambda: site.states(queue) == ["cancelled"] * 60 + ["queued"] * 2)


def test_it_works_by_keyboard_and_without_its_script(site, new_page, queue):
    job = site.admin.submit(simulated(queue, name="typed", hold=True))
    page = new_page()
    page.goto("/queues")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.keyboard.type("gj")
    page.wait_for_url("/jobs")
    page.keyboard.type(f"/queue:{queue}")
    expect(page).to_have_url(re.compile(f"{queue}$"))
    page.get_by_label("Search jobs").blur()
    page.keyboard.type("jx")
    expect(page.get_by_text("1 ticked")).to_be_visible()

    plain = new_page(java_script_enabled=False)
    plain.goto(f"/jobs?queue={queue}")
    plain.get_by_label(f"Job {job.id}", exact=True).check()
    plain.get_by_role("button", name="Cancel").click()
    plain.get_by_role("button", name="Cancel 1 job").click()
    expect(plain.get_by_text("Cancelled 1 job.")).to_be_visible()
