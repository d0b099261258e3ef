"""The policy in force, and what each revision changed."""

import difflib
from collections.abc import Iterator

from moorage_api.web.live import Interest
from moorage_api.web.visit import Page, Trouble, Visit, or_trouble
from moorage_core.errors import NotFound
from moorage_core.policy.shipped import shipped
from moorage_wire import api_pb2 as api
from moorage_wire.api_grpc import MoorageBase

_PER_PAGE = 20
_KINDS = {"+": "added", "-": "removed", " ": "same", "@": "gap"}


async def show(visit: Visit) -> Page:
    before = visit.fields.number("after", most=1 << 62)
    revisions = await or_trouble(_revisions(visit, before, _PER_PAGE))
    status = await or_trouble(visit.questions.status(visit.is_live))
    chosen = visit.fields.number("revision", -1, least=-1, most=1 << 62)
    if isinstance(revisions, Trouble):
        pair = [await visit.calls.ask(MoorageBase.GetPolicy, api.GetPolicyRequest())]
    else:
        pair = await _revisions(visit, chosen + 1, 2)
        if not pair or chosen not in (-1, pair[0].revision):
            raise NotFound(f"No record remains of revision {chosen}.")
    policy, earlier = pair[0], pair[1] if len(pair) > 1 else None
    shown = {
        "policy": policy,
        "earlier": earlier,
        "changes": list(_changes(earlier.source, policy.source)) if earlier else [],
        "revisions": revisions,
        "after": 0
        if isinstance(revisions, Trouble) or len(revisions) < _PER_PAGE
        else revisions[-1].revision,
        "in_force": None if isinstance(status, Trouble) else status.policy_revision,
        "refusal": "" if isinstance(status, Trouble) else status.policy_error,
    }
    return Page("policy.html", "Policy", shown, Interest(frozenset({"policy_applied"}), seconds=10))


async def _revisions(visit: Visit, before: int, most: int) -> list[api.Policy]:
    """Newest first. Revision 0 is what holds until a policy is applied."""
    request = api.ListPoliciesRequest(before_revision=before, limit=most)
    stored = (await visit.calls.ask(MoorageBase.ListPolicies, request)).policies
    return [*stored, api.Policy(source=shipped("default"), origin="the shipped default")][:most]


def _changes(before: str, after: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each line."""
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))
    for line in lines[3:]:
        yield _KINDS[line[0]], "" if line[0] == "@" else line[1:]
