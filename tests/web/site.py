"""The installation that the pages are tested on, and plain HTTP to it."""

import http.client
import re
from contextlib import ExitStack, closing, contextmanager
from subprocess import Popen
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import psutil

from moorage import Client, JobSpec
from moorage_cli.local.ports import LOOPBACK, accepts_connections, reserve_port
from moorage_platform.home import Home
from tests.support.waiting import wait_until

# It only keeps a failing test from hanging.
PATIENCE_MS = 60_000
TRACE_URL = "https://traces.example.org/trace/{trace_id}"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def field(self, name):
        return re.search(f'name="{name}" value="([^"]*)"', self.text)[1]

    def cookie(self):
        return self.headers["set-cookie"].partition(";")[0]


def fetch(url, form=None, **headers):
    """Follows no redirect. With a form, it is a POST. On a loaded machine, a page may lose patience."""
    return wait_until(lambda: (answer := _fetch_once(url, form, headers)).status != 503 and answer)


def _fetch_once(url, form, headers):
    parts = urlsplit(url)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with closing(http.client.HTTPConnection(parts.netloc, timeout=PATIENCE_MS / 1000)) as connection:
        method, body = ("GET", None) if form is None else ("POST", urlencode(form, doseq=True))
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode(errors="replace"))


def sign_in(url, token):
    form = fetch(f"{url}/sign-in")
    return fetch(f"{url}/sign-in", {"csrf": form.field("csrf"), "token": token}, cookie=form.cookie())


def simulated(queue, *command, **settings):
    """A job for the simulated nodes."""
    return JobSpec(
        command or ["sleep", "1d"], queue=queue, selectors=["rack"], tolerations=["simulated"], **settings
    )


def real(queue, script, **settings):
    """A job for this host, in its sandbox."""
    return JobSpec(["sh", "-c", script], queue=queue, working_directory="", grace=0, **settings)


class Site:
    def __init__(self, installation, admin):
        home = Home(installation.home)
        self.installation, self.admin = installation, admin
        self.url, self.grpc, self.token = (
            home.endpoints()["http"],
            home.endpoints()["grpc"],
            home.token("api"),
        )

    def cookie(self, token=None):
        return sign_in(self.url, token or self.token).cookie()

    def login(self, token):
        name, _, value = self.cookie(token).partition("=")
        return {"name": name, "value": value}

    def new_user(self, name, queue, verbs):
        self.admin.create_user(name)
        self.admin.grant(queue, verbs, users=name)
        return self.admin.create_token(name)

    def client(self, token):
        return Client(self.grpc, token.secret)

    def states(self, queue):
        """Oldest job first."""
        return [job.state for job in reversed(self.admin.jobs(queue=queue))]

    def await_states(self, queue, *states):
        wait_until(lambda: self.states(queue) == list(states))

    @contextmanager
    def another_api(self, **settings):
        """Yields its URL and its process."""
        with ExitStack() as held:
            grpc, http = reserve_port(held), reserve_port(held)
            ports = {"MOORAGE_GRPC_LISTEN": f"{LOOPBACK}:{grpc}", "MOORAGE_HTTP_LISTEN": f"{LOOPBACK}:{http}"}
            env = {**psutil.Process(self.installation.pid("api")).environ(), **ports, **settings}
            api = held.enter_context(Popen([*self.installation.command, "serve", "api"], env=env))
            held.callback(api.kill)
            wait_until(lambda: accepts_connections(http))
            yield f"http://{LOOPBACK}:{http}", api
