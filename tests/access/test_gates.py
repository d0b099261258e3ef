"""Which credentials are let in, as whom, and for how long."""

import base64
import hashlib
import time

import anyio
import jwt
import pytest

from moorage_core.directory import token_id
from moorage_core.errors import InvalidInput, PermissionDenied, Unauthenticated, Unavailable
from moorage_core.verbs import ALL_RIGHTS
from moorage_platform import gates, oidc
from moorage_platform.auth import Unfollowed
from moorage_platform.gates import ExecutorsGate, UsersGate
from moorage_platform.methods import EXECUTOR, USER, rule_for
from moorage_platform.settings import Settings
from moorage_wire import access_pb2 as access
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.access.issuer import AUDIENCE, MockIssuer

pytestmark = pytest.mark.anyio

ADA, BOB = "a" * 16, "b" * 16
TOKENS = f"ada:{ADA}, bob:{BOB}"


async def admit(gate, token, rule=USER, is_local=True):
    return (await gate.admit(rule, token if " " in token else f"Bearer {token}", lambda: is_local))[1]


def basic(name, token, scheme="Basic"):
    return f"{scheme} {base64.b64encode(f'{name}:{token}'.encode()).decode()}"


@pytest.fixture
def follower():
    return Unfollowed()


@pytest.fixture
def issuer():
    with MockIssuer() as issuer:
        yield issuer


@pytest.fixture
def oidc_gate(issuer, follower):
    return lambda **more: UsersGate(
        Settings(oidc_issuer=issuer.url, oidc_audience=AUDIENCE, **more), follower
    )


async def test_bearer_and_basic_in_any_case(follower):
    gate = UsersGate(Settings(api_tokens=TOKENS), follower)
    for header in (f"bearer {BOB}", f"BEARER  {BOB} ", basic("bob", BOB), basic("bob", BOB, "basic")):
        assert (await admit(gate, header)).name == "bob"
    for header in (
        basic("ada", BOB),
        basic("bob", ""),
        f"Basic {BOB}",
        "Basic é",
        f"Token {BOB}",
        " ",
        "a.b.c",
    ):
        with pytest.raises(Unauthenticated):
            await admit(gate, header)


@pytest.mark.parametrize(("admins", "expected"), [("", ["ada"]), ("bob", ["bob"]), ("group:ops", ["bob"])])
async def test_the_first_user_is_the_admin_unless_others_are_named(follower, admins, expected):
    follower.state.directory.apply(log.Event(user_saved=access.User(name="bob", groups=["ops"])))
    gate = UsersGate(Settings(api_tokens=TOKENS, admins=admins), follower)
    callers = [await admit(gate, token) for token in (ADA, BOB)]
    assert [one.name for one in callers if one.held] == expected
    assert {one.held for one in callers} == {ALL_RIGHTS, frozenset()}


@pytest.mark.parametrize("pairs", ["ada", "ada:short", f"ada:{ADA},bob:{ADA}", f"scheduler:{ADA}"])
def test_bad_tokens_in_the_settings_are_refused(follower, pairs):
    with pytest.raises(InvalidInput):
        UsersGate(Settings(api_tokens=pairs), follower)


async def test_a_stored_token_needs_its_whole_hash_and_ends_when_it_expires(follower):
    gate, digest = UsersGate(Settings(), follower), hashlib.sha256(BOB.encode()).digest()

    def store(**fields):
        follower.state.directory.apply(log.Event(token_saved=access.Token(id=token_id(digest), **fields)))

    store(sha256=digest, user="bob")
    assert (await admit(gate, BOB)).name == "bob"
    for fields in (
        {"sha256": digest[:6] + bytes(26), "user": "bob"},
        {"sha256": digest, "user": "bob", "expires_us": 1},
        {"sha256": digest, "executor": "bob"},
    ):
        store(**fields)
        with pytest.raises(Unauthenticated):
            await admit(gate, BOB)


async def test_only_the_hosts_own_token_speaks_for_any_executor_and_only_from_that_host(follower):
    gate = ExecutorsGate(Settings(executor_token=ADA, executor_tokens=f"n1:{BOB}"), follower)
    await (await admit(gate, basic("whoever", ADA), EXECUTOR)).speak_for("n2")
    with pytest.raises(Unauthenticated, match="own host"):
        await admit(gate, ADA, EXECUTOR, is_local=False)
    named = await admit(gate, basic("n1", BOB), EXECUTOR, is_local=False)
    await named.speak_for("n1")
    assert not named.may(model.VERB_SUBMIT, "default")
    with pytest.raises(PermissionDenied, match="that of executor 'n1'"):
        await named.speak_for("n2")


def test_a_method_without_a_rule_tells_its_author_what_to_add():
    with pytest.raises(PermissionDenied, match=r"Add 'New' under 'moorage.v1.Moorage' .*methods.py"):
        rule_for("moorage.v1.Moorage", "New")


async def test_an_oidc_token_brings_groups_and_gains_what_is_stored(issuer, oidc_gate, follower):
    directory, gate = (
        follower.state.directory,
        oidc_gate(oidc_user_claim="email", oidc_groups_claim="realm.roles"),
    )
    directory.apply(log.Event(group_saved=access.Group(name="ops", rights=[model.RIGHT_NODES])))
    directory.apply(log.Event(user_saved=access.User(name="ada@example.org", groups=["ml"])))
    claims = {"email": "ada@example.org", "realm": {"roles": ["ops"]}, "aud": ["other", AUDIENCE]}
    ada = await admit(gate, token := issuer.token("1", **claims))
    assert (ada.name, set(ada.groups), ada.held) == ("ada@example.org", {"ml", "ops"}, {model.RIGHT_NODES})
    with pytest.raises(Unauthenticated, match="not verified"):
        await admit(gate, issuer.token("1", email_verified=False, **claims))
    directory.apply(log.Event(user_saved=access.User(name=ada.name, disabled=True)))
    with pytest.raises(Unauthenticated, match="disabled"):
        await admit(gate, token)


async def test_oidc_tokens_that_are_not_the_issuers_word_for_now_and_for_us(issuer, oidc_gate):
    gate, named = oidc_gate(), {"kid": "first"}
    with MockIssuer() as stranger:
        wrong = [
            issuer.token("ada", exp=int(time.time()) - 600),
            issuer.token("ada", nbf=int(time.time()) + 600),
            issuer.token("ada", exp=None),
            issuer.token("ada", aud="other"),
            issuer.token("ada", aud=None),
            issuer.token("ada", iss=issuer.url[:-1]),
            issuer.token(None),
            issuer.token("scheduler"),
            issuer.token("root"),
            issuer.token("ada", groups=[1]),
            stranger.token("ada", iss=issuer.url),
            jwt.encode(issuer.claims("ada"), None, "none", named),
            jwt.encode(issuer.claims("ada"), jwt.PyJWK({"kty": "oct", "k": "s" * 44}), "HS256", named),
            "not.a.token",
        ]
    for token in wrong:
        with pytest.raises(Unauthenticated, match="OIDC token is refused"):
            await admit(gate, token)
    assert (await admit(gate, issuer.token("ada"))).name == "ada"


async def test_new_keys_are_fetched_sparingly_and_known_ones_outlast_the_issuer(
    issuer, oidc_gate, monkeypatch
):
    monkeypatch.setattr(oidc, "FETCH_PAUSE_SECONDS", 3600)
    await admit(gate := oidc_gate(), issuer.token("ada"))
    issuer.add_key("second", "RS256")
    for _ in range(3):
        with pytest.raises(Unauthenticated, match="no key 'second'"):
            await admit(gate, issuer.token("ada", "second"))
    assert issuer.fetches == 1
    monkeypatch.setattr(oidc, "FETCH_PAUSE_SECONDS", 0)
    await admit(gate, issuer.token("ada", "second"))
    issuer.is_down = True
    issuer.add_key("third")
    with pytest.raises(Unavailable):
        await admit(gate, issuer.token("ada", "third"))
    await admit(gate, issuer.token("ada", "second"))


async def test_a_stream_ends_when_its_token_expires(issuer, oidc_gate, monkeypatch):
    monkeypatch.setattr(gates, "RECHECK_SECONDS", 0.001)
    gate = oidc_gate()
    proof, ada = await gate.admit(USER, f"Bearer {issuer.token('ada')}", lambda: True)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(gate.keep_rechecking)
        with pytest.raises(Unavailable, match="expired"), gate.holding(proof, ada):
            monkeypatch.setattr(gates, "now_us", lambda: ada.expires_us)
            await anyio.sleep_forever()
        tasks.cancel_scope.cancel()
