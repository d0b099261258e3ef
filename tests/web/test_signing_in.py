"""Logins, and the guards around them."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from moorage_api.web.address import Address
from moorage_api.web.door import own_path
from moorage_core.errors import InvalidInput
from moorage_platform.settings import Settings
from tests.web.site import fetch, sign_in, simulated


def test_moorage_ui_opens_a_link_that_signs_in_once(site, new_page, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > {tmp_path}/link\n')
    browser.chmod(0o700)
    said = site.installation.cli("ui", env={"BROWSER": f"{browser} %s"})
    link = (tmp_path / "link").read_text()
    assert site.token not in link
    assert (said.stdout, said.stderr) == ("", f"moorage: Opened {site.url} in your browser.\n")

    page = new_page(token=None)
    page.goto(link)
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert page.url == f"{site.url}/"
    assert page.evaluate("document.cookie") == ""

    latecomer = new_page(token=None)
    latecomer.goto(link)
    expect(latecomer.get_by_role("alert")).to_contain_text("has been used")


def test_a_link_is_not_spent_by_another_site_and_only_one_of_many_gets_in(site):
    link = site.installation.json("ui")["url"]

    assert "Go on only if" in fetch(link, sec_fetch_site="cross-site").text

    with ThreadPoolExecutor(8) as threads:
        assert sorted(answer.status for answer in threads.map(fetch, [link] * 8)) == [303] + [401] * 7


def test_a_token_signs_in_where_one_was_going_and_signing_out_ends_the_login(site, new_page):
    page = new_page(token=None)
    page.goto("/queues?q=def")
    page.get_by_label("Token").fill("not a token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong")

    page.get_by_label("Token").fill(f" {site.token} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/queues?q=def")
    cookie = "; ".join(f"{one['name']}={one['value']}" for one in page.context.cookies())
    assert site.token not in cookie
    assert fetch(f"{site.url}/queues", cookie=cookie).status == 200

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You have signed out.")).to_be_visible()
    assert fetch(f"{site.url}/queues", cookie=cookie).status == 303


def test_signing_out_takes_the_other_tabs_along_and_they_lead_back(site, page):
    live, still = page.context.new_page(), page.context.new_page()
    for tab, path in ((page, "/queues"), (live, "/queues?q=def"), (still, "/usage")):
        tab.goto(path)

    page.get_by_role("button", name="Sign out").click()

    for tab in (live, still):
        expect(tab.get_by_text("Your login has ended.")).to_be_visible()
    live.get_by_label("Token").fill(site.token)
    live.keyboard.press("Enter")
    expect(live).to_have_url("/queues?q=def")
    still.reload()
    expect(still).to_have_url("/usage")


def test_a_page_without_refreshes_learns_that_its_login_has_ended(page):
    page.clock.install()
    page.goto("/usage")
    page.context.clear_cookies()

    page.clock.fast_forward(20_000)

    expect(page.get_by_text("Your login has ended.")).to_be_visible()


def test_revoking_a_token_signs_its_open_page_out(site, new_page, queue):
    token = site.new_user("leaver", queue, "watch")
    page = new_page(token.secret)
    page.goto("/queues")
    expect(page.get_by_role("link", name=queue)).to_be_visible()

    site.admin.revoke_token(token.id)

    expect(page.get_by_text("Your login has ended.")).to_be_visible()


def test_a_change_needs_the_logins_secret_and_its_origin(site, queue):
    job, cookie = site.admin.submit(simulated(queue, hold=True)), site.cookie()
    confirmation = fetch(f"{site.url}/jobs/change?action=cancel&job={job.id}", cookie=cookie)
    form = {name: confirmation.field(name) for name in ("csrf", "action", "jobs", "count")}
    anothers = fetch(f"{site.url}/queues", cookie=site.cookie()).field("csrf")

    def status(form, **headers):
        return fetch(f"{site.url}/jobs/change", form, **{"cookie": cookie, **headers}).status

    assert status(form | {"csrf": ""}) == status(form | {"csrf": anothers}) == 403
    assert status(form, origin="http://127.0.0.1:1") == status(form, sec_fetch_site="same-site") == 403
    assert status(form, cookie="") == 303
    assert status(form | {"jobs": ""}) == 400
    assert fetch(f"{site.url}/sign-in", {"token": site.token}).status == 403
    assert site.states(queue) == ["queued"]
    assert status(form, origin=site.url) == 200
    assert site.states(queue) == ["cancelled"]


def test_every_answer_has_its_guards_and_another_host_gets_none(site):
    cookie = site.cookie()
    assert re.search("HttpOnly.*SameSite=lax", sign_in(site.url, site.token).headers["set-cookie"])
    for path in ("/queues", "/sign-in", "/nowhere", "/static/moorage.js"):
        headers = fetch(site.url + path, cookie=cookie).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert (headers["x-frame-options"], headers["x-content-type-options"]) == ("DENY", "nosniff")

    refused = fetch(f"{site.url}/queues", cookie=cookie, host="elsewhere.example.org")
    assert (refused.status, "MOORAGE_WEB_URL" in refused.text) == (421, True)


def test_behind_a_proxy_another_api_takes_the_link_and_its_cookie_needs_tls(site):
    link = urlsplit(site.installation.json("ui")["url"])
    with site.another_api(MOORAGE_WEB_URL="https://batch.example.org") as (url, _):
        entered = fetch(f"{url}{link.path}?{link.query}", host="batch.example.org")
        assert re.match("__Host-.*; Secure", entered.headers["set-cookie"])
        assert fetch(f"{url}/queues", cookie=entered.cookie(), host="batch.example.org").status == 200


@pytest.mark.parametrize(
    "path",
    [
        "/jobs?state=asleep",
        "/jobs?sort=height",
        "/jobs?since=yesterday",
        "/jobs?after=%ff",
        "/jobs?within=9-3",
        "/jobs?" + "a=b&" * 1001,
        "/jobs/change?action=explode",
        "/jobs/0",
        "/nodes?page=-1",
        "/nodes/change?action=drain&executor=east",
        "/nodes/change?action=release&whole=east",
        "/queues?page=%C2%B2",
        "/usage?by=colour",
        "/usage.csv?since=soon",
        "/?span=1y",
    ],
    ids=lambda path: path[:30],
)
def test_a_bad_address_is_refused_in_words(site, path):
    answer = fetch(site.url + path, cookie=site.cookie())
    assert answer.status == 400
    assert "That will not work" in answer.text


@pytest.mark.parametrize(
    "given", ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org", ""]
)
def test_nobody_is_sent_to_another_site(given):
    assert own_path(given) == "/"


def test_the_address_of_a_remote_installation():
    direct = Address(Settings(http_listen="0.0.0.0:8443", tls_cert="cert.pem"))
    assert direct.url_for("batch.example.org") == "https://batch.example.org:8443"
    assert direct.url_for("2001:db8::1") == "https://[2001:db8::1]:8443"
    assert direct.is_secure and direct.is_own_host("batch.example.org:8443")

    proxied = Address(Settings(http_listen="0.0.0.0:8080", web_url="https://Batch.example.org/"))
    assert proxied.url_for("inside") == "https://batch.example.org"
    assert proxied.is_secure and proxied.is_own_origin("https://batch.example.org", "localhost:8080")
    assert proxied.is_own_host("batch.example.org") and not proxied.is_own_host(
        "batch.example.org.example.com"
    )

    for wrong in ({"web_url": "batch"}, {"web_url": "https://a/b"}, {"trace_url": "javascript:{trace_id}"}):
        with pytest.raises(InvalidInput, match="Write it like"):
            Address(Settings(**wrong))
