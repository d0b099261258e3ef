"""An installation that has stored many mixed jobs, all of which came through the SDK and the scheduler."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import NamedTuple

from moorage import Client, JobSpec
from moorage_platform.home import Home
from ops.bench.figures import require
from ops.bench.installations import with_simulated_executors
from ops.bench.options import Options
from tests.support.installation import Installation
from tests.support.waiting import wait_until

QUEUES, USERS, NODES = 300, 200, 500
# Borne by about one job in 20,000.
RARE_WORD, RARE_LABEL = "zeppelin", "incident=sev1"

_JOBS_PER_CALL = 8_000
_SETS_PER_CALL = 120
_WORDS = "train eval render align etl backfill simulate embed score index export distill".split()  # noqa: SIM905
_SUBJECTS = "resnet bert genome climate ledger speech protein ranker galaxy fraud tiles".split()  # noqa: SIM905
# What becomes of a set, and of how many in a hundred. No node has 64 GPUs.
_FATES = {"succeeds": 78, "fails": 8, "is cancelled": 5, "is held": 3, "fits nowhere": 5.5, "runs on": 0.5}
_LOADING_SECONDS = 900


class LargeHistory(NamedTuple):
    installation: Installation
    admin: Client
    # Someone who sees a tenth of the queues, and their own jobs.
    member: Client
    member_token: str
    jobs: int


@contextmanager
def with_large_history(options: Options) -> Iterator[LargeHistory]:
    """Its queues are queue-0 and so on, its users user-0 and so on, and the low numbers are the busy ones."""
    wanted, dice = options.size(2_000_000, quick=60_000), random.Random(8)
    with ExitStack() as held:
        installation, admin = held.enter_context(with_simulated_executors(2, f"--nodes={NODES}"))
        address = Home(installation.home).endpoints()["grpc"]
        admin.create_group("team")
        for number in range(QUEUES):
            admin.create_queue(f"queue-{number}")
            admin.grant(f"queue-{number}", "submit", groups="everyone")
            if number % 10 == 3:
                admin.grant(f"queue-{number}", "watch", groups="team")
        tokens = []
        for number in range(USERS):
            admin.create_user(f"user-{number}", groups=["team"] * (number == USERS - 1))
            tokens.append(admin.create_token(f"user-{number}").secret)

        stored = 0
        while stored < wanted:
            specs, cancelled = _one_call(dice, stored)
            with Client(address, _skewed(dice, tokens)) as user:
                submissions = user.submit_many(specs)
                user.cancel(*(submissions[index] for index in cancelled))
            stored += sum(one.count for one in submissions)
        wait_until(lambda: _is_settled(admin), _LOADING_SECONDS)
        require(admin.count_jobs()[0].jobs == stored, "The read model does not count every job.")
        yield LargeHistory(
            installation, admin, held.enter_context(Client(address, tokens[-1])), tokens[-1], stored
        )


def _is_settled(admin: Client) -> bool:
    return not admin.jobs(states=["queued", "leased"], labels=["!parked"], limit=1)


def _skewed(dice: random.Random, choices: list[str]) -> str:
    """By Zipf's law."""
    return dice.choices(
        choices, cum_weights=list(accumulate(1 / rank for rank in range(1, len(choices) + 1)))
    )[0]


def _one_call(dice: random.Random, stored: int) -> tuple[list[JobSpec], list[int]]:
    """One user's specs for many sets, mixed up, and which of them to cancel."""
    queues, projects = [f"queue-{n}" for n in range(QUEUES)], [f"project-{n}" for n in range(1_000)]
    fated: list[tuple[JobSpec, str]] = []
    for index in range(_SETS_PER_CALL):
        [fate] = dice.choices(list(_FATES), list(_FATES.values()))
        word, subject, queue = _skewed(dice, _WORDS), dice.choice(_SUBJECTS), _skewed(dice, queues)
        job_set = f"{subject}-{dice.getrandbits(32):08x}" if index % 10 else ""
        labels = {"project": _skewed(dice, projects)} if dice.random() < 0.7 else {}
        labels |= {"stage": dice.choice(["dev", "prod", "prod"])} if dice.random() < 0.5 else {}
        labels |= {"parked": "yes"} if fate in ("is held", "fits nowhere") else {}
        is_named, has_run_ids = dice.random() < 0.85, dice.random() < 0.1
        for _ in range(round(dice.expovariate(_SETS_PER_CALL / (0.72 * _JOBS_PER_CALL)))):
            tag, is_rare = f"{dice.getrandbits(24):06x}", dice.random() < 5e-5
            own = labels | {"run": f"{stored}-{tag}"} if has_run_ids else labels
            spec = JobSpec(
                _command(fate, word, tag),
                name=f"{RARE_WORD if is_rare else word}-{subject}-{tag}" * (is_named or is_rare),
                queue=queue,
                job_set=job_set,
                labels=(own | dict([RARE_LABEL.split("=")]) if is_rare else own) or None,
                gpus=64 if fate == "fits nowhere" else None,
                hold=fate in ("is held", "is cancelled"),
            )
            if (shape := dice.random()) < 0.002 and fate != "runs on":
                spec.array = range(dice.choice([10, 10, 50, 100, 100, 500]))
            elif shape < 0.012:
                spec.nodes = dice.choice([2, 4, 8, 32])
            fated.append((spec, fate))
    dice.shuffle(fated)
    return [spec for spec, _ in fated], [at for at, (_, fate) in enumerate(fated) if fate == "is cancelled"]


def _command(fate: str, word: str, tag: str) -> list[str]:
    if fate == "runs on":
        return ["sleep", "inf"]
    return ["false"] if fate == "fails" else ["python", f"{word}.py", f"--config=configs/{tag}.yaml"]
