"""One job's page."""

import shlex
from pathlib import Path

import grpc
from playwright.sync_api import expect

from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from tests.web.site import MARKUP, TRACE_URL, fetch, real, simulated


def test_a_name_labels_output_and_files_that_are_html_stay_text(site, page, queue):
    markup = shlex.quote(MARKUP)
    script = f"echo {markup}; mkdir out; echo {markup} > 'out/<b>.html'; echo odd > \"$(printf 'caf\\351')\""
    spec = real(queue, script, name=MARKUP, job_set=MARKUP, labels={"note": MARKUP}, env={"NOTE": MARKUP})
    job = site.admin.run(spec)
    active = page.locator("main img, main script, main b:not(.chip b)")

    for path in (f"/jobs?queue={queue}&group=set", f"/usage?by=name&queue={queue}", f"/jobs?queue={queue}"):
        page.goto(path)
        expect(page.locator("tbody th").first).to_contain_text(MARKUP)
        assert active.count() == 0
    page.locator("[data-rows] th a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.get_by_role("log")).to_have_text(MARKUP)
    expect(page.get_by_role("link", name=f"note={MARKUP}")).to_be_visible()
    assert MARKUP in page.title()
    assert active.count() == 0

    page.get_by_role("link", name="Spec").click()
    expect(page.locator("#spec")).to_contain_text("NOTE: <img src=x")
    page.get_by_role("link", name="Files", exact=True).click()
    page.get_by_role("link", name="caf\\xe9", exact=True).click()
    expect(page.locator("pre")).to_have_text("odd")
    page.get_by_role("link", name="Sandbox").click()
    page.get_by_role("link", name="out/").click()
    page.get_by_role("link", name="<b>.html", exact=True).click()
    expect(page.locator("pre")).to_have_text(MARKUP)
    assert active.count() == 0
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert Path(download.value.path()).read_text() == f"{MARKUP}\n"

    for path in ("file?path=out/%3Cb%3E.html", "output.txt", "output"):
        answer = fetch(f"{site.url}/jobs/{job.id}/{path}", cookie=site.cookie())
        assert (answer.text, answer.headers["content-type"]) == (f"{MARKUP}\n", "application/octet-stream")
    assert fetch(f"{site.url}/jobs/{job.id}/file?path=/out", cookie=site.cookie()).status == 400


def test_output_shows_as_it_is_written_and_a_long_one_from_its_end(site, page, queue, tmp_path):
    script = (
        f"printf 'one\\n10%%\\r\\033[32m50%%'; until [ -e {tmp_path}/go ]; do sleep 0.05; done; "
        "printf '\\r100%%\\ntwo é\\n'; seq 200000 >&2"
    )
    job = site.admin.submit(real(queue, script, memory="64Mi"))
    page.goto(f"/jobs/{job.id}")
    expect(page.get_by_role("log")).to_have_text("one\n50%")

    (tmp_path / "go").touch()

    expect(page.get_by_role("log")).to_have_text("one\n100%\ntwo é")
    expect(page.locator("#state")).to_have_text("succeeded")
    expect(page.locator("#use")).to_contain_text("at its peak, of 64\N{NO-BREAK SPACE}MiB")
    page.get_by_role("link", name="stderr").click()
    expect(page.get_by_role("log")).to_contain_text("199999\n200000")
    expect(page.get_by_role("log")).to_have_attribute("data-cut", "")


def test_it_says_why_a_job_waits_until_it_starts(site, page, queue):
    hog = site.admin.submit(simulated(queue, name="hog", nodes=4, gpus=8))
    job = site.admin.submit(simulated(queue, name="patient", gpus=2))
    page.goto(f"/jobs/{job.id}")
    expect(page.locator("#why .lead")).to_contain_text(site.admin.why(job).reason, ignore_case=True)
    expect(page.locator("#why").get_by_role("row", name=queue)).to_contain_text("32\N{NO-BREAK SPACE}GPU")

    site.admin.cancel(hog)

    expect(page.locator("#state")).to_have_text("running")
    expect(page.locator("#why")).to_have_count(0)
    expect(page.locator("#attempts")).to_contain_text("GPU 0, 1")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Cancel 1 job").click()
    expect(page.locator("#state")).to_have_text("cancelled")


def test_each_attempt_is_on_the_timeline_with_its_own_output(site, page, queue):
    script = 'echo "attempt $MOORAGE_ATTEMPT"; [ "$MOORAGE_ATTEMPT" = 2 ] || exit 3'
    job = site.admin.run(real(queue, script))
    page.goto(f"/jobs/{job.id}")
    expect(page.locator("#reason")).to_have_text("Exited with code 3.")

    page.get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Retry 1 job").click()

    expect(page.locator(".timeline .badge")).to_have_text(["failed", "succeeded"])
    expect(page.get_by_role("log")).to_have_text("attempt 2")
    page.get_by_role("navigation", name="Attempt").get_by_role("link", name="1").click()
    expect(page.get_by_role("log")).to_have_text("attempt 1")


def test_a_pipeline_is_a_graph_that_follows_its_steps(site, page, queue):
    prepare = simulated(queue, "true", name="prepare", hold=True)
    train = simulated(queue, "true", name="train", array=range(3), after_ok=prepare)
    report = simulated(queue, name="report", after_ok=[prepare, train])
    first, sweep, last = site.admin.submit_many([prepare, train, report])
    page.goto(f"/jobs/{last.id}")
    steps = page.locator("#pipeline a")
    expect(steps.locator(".title")).to_have_text(["prepare", "train", "report"])
    expect(page.locator("#pipeline .arrow")).to_have_count(3)
    lefts = [step.bounding_box()["x"] for step in steps.all()]
    assert lefts == sorted(set(lefts))

    site.admin.release(first)

    expect(steps.nth(1)).to_contain_text("3 of 3 succeeded")
    steps.nth(1).click()
    expect(page).to_have_url(f"/jobs?within={sweep.id}")


def test_a_traced_job_links_to_its_trace(site, page, queue):
    trace_id = "4bf92f3577b34da6a3ce929d0e0e4736"
    spec = model.JobSpec(command=["true"], held=True, scheduling=model.Scheduling(queue=queue))
    metadata = (
        ("authorization", f"Bearer {site.token}"),
        ("traceparent", f"00-{trace_id}-00f067aa0ba902b7-01"),
    )
    with grpc.insecure_channel(site.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
        submit = channel.unary_unary("/moorage.v1.Moorage/Submit")
        answer = submit(api.SubmitRequest(specs=[spec]).SerializeToString(), metadata=metadata)

    page.goto(f"/jobs/{api.SubmitResponse.FromString(answer).first_job[0]}")

    link = page.get_by_role("link", name="Open the trace")
    expect(link).to_have_attribute("href", TRACE_URL.format(trace_id=trace_id))
