"""moorage up, down and serve."""

import os
import pkgutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import click

from moorage_cli.local import processes
from moorage_cli.terminal import counted, json_option, print_fields, print_json, say
from moorage_core.errors import Conflict, InvalidInput
from moorage_platform.home import Home, split_address

if TYPE_CHECKING:
    from moorage_cli.policy_source import PolicySource
    from moorage_platform.settings import Settings

SERVICES = ("api", "scheduler", "executor-api", "ingester", "metrics")


@click.command()
@click.option("--detach", "-d", is_flag=True, help="Return once a job could run, and leave Moorage up.")
@click.option("--cpu", metavar="N", help="CPUs to offer.  [default: all]")
@click.option("--memory", metavar="Q", help="Memory to offer.  [default: all]")
@click.option("--gpus", metavar="N", type=int, help="GPUs to offer.  [default: all]")
@click.option("--no-executor", is_flag=True, help="Run no jobs on this host.")
@click.option("--ignore-images", is_flag=True, help="Run jobs that name an image, without the image.")
@click.option(
    "--policy",
    metavar="FILE",
    envvar="MOORAGE_POLICY_FILE",
    help="A policy file to apply and watch, or a shipped policy's name.  [default: the last one applied]",
)
@click.option(
    "--executor-listen",
    metavar="HOST:PORT",
    help="Let other hosts join here, as in 0.0.0.0:50052. It speaks TLS.  [default: loopback]",
)
@json_option
def up(
    detach: bool,
    cpu: str | None,
    memory: str | None,
    gpus: int | None,
    no_executor: bool,
    ignore_images: bool,
    policy: str | None,
    executor_listen: str | None,
    as_json: bool,
) -> None:
    """Start Moorage on this machine, with its state in MOORAGE_HOME."""
    from moorage_cli.local.options import Options
    from moorage_cli.local.starting import start

    flags = _executor_flags(cpu, memory, gpus, ignore_images)
    if no_executor and flags:
        raise InvalidInput(
            f"--no-executor: there is no executor to take {' '.join(flags)}. Drop one or the other."
        )
    plaintext = _checked_environment().allow_plaintext and bool(executor_listen)
    chosen, policy_file = None, ""
    if policy is not None:
        from moorage_cli.policy_source import read_policy

        chosen = read_policy(policy)
        chosen.rules()  # Refuses before anything starts.
        policy_file = chosen.file_to_watch()
    home, options = (
        Home.find(),
        Options(not no_executor, flags, policy_file, _listen_address(executor_listen), plaintext),
    )

    _treat_stop_signals_as_ctrl_c()
    supervisor = start(home, options, detach, on_delay=lambda awaited: say(f"Waiting for {awaited}."))
    if supervisor is None and options not in (Options(), Options.load(home)):
        raise Conflict(
            f"Moorage is already up in {home.path}, with other options. "
            "To apply these, first run: moorage down --keep-jobs"
        )
    with _staying_with(supervisor) if supervisor and not detach else nullcontext():
        if executor_listen:
            say(f"Executors may join at {options.executor_listen}: see `moorage executor invite`.")
        if plaintext:
            say("MOORAGE_ALLOW_PLAINTEXT is set, so their tokens, jobs and output are not encrypted.")
        if chosen:
            _put_in_force(home, chosen, already_up=supervisor is None)
        _report(home, already_up=supervisor is None, as_json=as_json)


@click.command()
@click.option("--keep-jobs", is_flag=True, help="Running jobs go on, and the next `up` adopts them.")
@click.option("--cancel-jobs", is_flag=True, help="First cancel every unfinished job, queued ones included.")
@json_option
def down(keep_jobs: bool, cancel_jobs: bool, as_json: bool) -> None:
    """Stop what `moorage up` started. Queues, jobs and history are kept."""
    from moorage_cli.local import stopping

    if keep_jobs and cancel_jobs:
        raise InvalidInput("--keep-jobs and --cancel-jobs contradict each other. Give one.")
    home, cancelled = Home.find(), 0
    if was_up := stopping.is_up(home):
        if cancel_jobs:
            cancelled = stopping.cancel_jobs(home)
        elif not keep_jobs:
            stopping.refuse_if_jobs_run(home)
    stopping.stop(home)

    if as_json:
        print_json({"home": str(home.path), "was_up": was_up, "cancelled": cancelled})
    elif was_up:
        click.echo("Moorage is down." + (f" Cancelled {counted(cancelled, 'job')}." if cancelled else ""))
    else:
        click.echo(f"Moorage is not running in {home.path}.")


@click.command()
@click.argument("service", type=click.Choice(SERVICES))
def serve(service: str) -> None:
    """Run one service, against your own NATS and PostgreSQL.

    Its settings are environment variables, such as MOORAGE_NATS_URL: see docs/settings.md.
    """
    from moorage_platform.service import run_service
    from moorage_platform.settings import Settings

    settings = Settings.from_environment()
    main = pkgutil.resolve_name(f"moorage_{service.replace('-', '_')}.service:serve")
    run_service(service, lambda: main(settings))


def _executor_flags(
    cpu: str | None, memory: str | None, gpus: int | None, ignore_images: bool
) -> tuple[str, ...]:
    from moorage_executor.offers import parse_offer

    parse_offer(cpu, memory, gpus, resources=(), labels=(), taints=())  # Refuses before anything starts.
    given = {"--cpu": cpu, "--memory": memory, "--gpus": gpus}
    flags = tuple(f"{flag}={value}" for flag, value in given.items() if value is not None)
    return (*flags, "--ignore-images") if ignore_images else flags


def _listen_address(given: str | None) -> str:
    if given is None:
        return ""
    host, port = split_address(given, "--executor-listen")
    if not port:
        raise InvalidInput("--executor-listen: other hosts need a fixed port. Give one, such as 50052.")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _checked_environment() -> "Settings":
    from moorage_cli.local.plan import OWN_VARIABLES
    from moorage_platform.settings import Settings

    settings = Settings.from_environment()
    if overridden := sorted(filter(os.environ.get, OWN_VARIABLES)):
        say(f"Not using {', '.join(overridden)}: `moorage up` has its own servers, ports and tokens.")
    if os.environ.get("MOORAGE_URL"):
        say("MOORAGE_URL is set, so other commands will go there and not to this installation.")
    return settings


def _put_in_force(home: Home, policy: "PolicySource", already_up: bool) -> None:
    """Watching is not enough: the leader skips a file that it took up before, whatever was applied since."""
    from moorage import Client

    with Client(home=home.path) as client:
        change = client.apply_policy(policy.source, origin=policy.origin)
    if already_up and change.changed:
        say(f"Applied {policy.origin} as revision {change.revision}.")


def _report(home: Home, already_up: bool, as_json: bool) -> None:
    endpoints = home.endpoints()
    if as_json:
        state = {"endpoints": endpoints, "processes": processes(home), "already_up": already_up}
        print_json({"home": str(home.path), **state})
        return
    click.echo("Moorage is already up." if already_up else "Moorage is up.")
    print_fields([("Home", home.path), ("API", endpoints["grpc"]), ("Try", "moorage run -- echo hello")])


def _treat_stop_signals_as_ctrl_c() -> None:
    """So that `up`, however it is told to end, first stops what it has started."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


@contextmanager
def _staying_with(supervisor: subprocess.Popen[bytes]) -> Iterator[None]:
    """After the block, waits for the supervisor. Ctrl-C stops it, from the start of the block."""
    try:
        yield
        say("Ctrl-C stops it.")
        supervisor.wait()
    except KeyboardInterrupt:
        supervisor.terminate()
        say("Stopping. Running jobs go on, and the next `moorage up` adopts them.")
    if supervisor.wait():
        raise Conflict("The supervisor died, and the services with it. Run `moorage up` again; jobs went on.")
