"""moorage policy."""

import click

from moorage import PolicyChange
from moorage_cli.connecting import connect
from moorage_cli.policy_source import read_policy
from moorage_cli.terminal import (
    counted,
    json_option,
    local_time,
    plain,
    print_fields,
    print_json,
    print_table,
    say,
    write,
)
from moorage_core.policy.rules import ACTIONS
from moorage_core.policy.shipped import SHIPPED, shipped


@click.group(epilog=f"Shipped policies: {', '.join(SHIPPED)}.")
def policy() -> None:
    """Show, check and apply scheduling policies."""


@policy.command()
@click.argument("name", required=False)
@json_option
def show(name: str | None, as_json: bool) -> None:
    """Print the policy in force, or a shipped one, as a file to edit."""
    if name is not None:
        source = shipped(name)
        document: object = {"origin": name, "source": source}
    else:
        with connect() as client:
            document = current = client.policy()
        source = current.source
        if not as_json:
            applied = f"from {current.origin}, applied by {current.actor} at {local_time(current.applied_at)}"
            say(f"Revision {current.revision}, {applied if current.revision else 'the shipped default'}.")
    if as_json:
        print_json(document)
    else:
        write(source.encode())


@policy.command()
@click.argument("file")
@json_option
def check(file: str, as_json: bool) -> None:
    """Check a policy file or a shipped policy. It needs no installation."""
    chosen = read_policy(file)
    rules = chosen.rules()
    actions = [action for action in ACTIONS if action in rules.actions]
    classes = sorted(rules.classes, key=lambda name: (-rules.classes[name].priority, name))
    weights = {**dict(sorted(rules.resource_weights.items())), "others": rules.other_weight}
    if as_json:
        summary = {"actions": actions, "classes": classes, "weights": weights}
        print_json({"origin": chosen.origin, "valid": True, **summary})
        return
    click.echo(f"{plain(chosen.origin)} is valid.")
    packing = ", ".join(f"{name} {weight:g}" for name, weight in weights.items() if weight)
    print_fields(
        [
            ("Actions", ", ".join(actions)),
            ("Classes", ", ".join(classes)),
            ("Packing", packing or "no resource has a weight"),
        ]
    )


@policy.command()
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="Change nothing; list what would start, stop and move.")
@json_option
def apply(file: str, dry_run: bool, as_json: bool) -> None:
    """Put a policy file or a shipped policy in force, from the next round."""
    # Only the scheduler checks it: it may have plugins that this machine lacks.
    chosen = read_policy(file)
    with connect() as client:
        change = client.apply_policy(chosen.source, origin=chosen.origin, dry_run=dry_run)
    if as_json:
        print_json(change)
    elif dry_run:
        _print_dry_run(change)
    elif change.changed:
        click.echo(f"Applied {plain(chosen.origin)} as revision {change.revision}.")
    else:
        click.echo(f"{plain(chosen.origin)} is in force already, as revision {change.revision}.")


def _print_dry_run(change: PolicyChange) -> None:
    click.echo(
        f"The next round would start {counted(change.starts, 'job')} and preempt {change.preemptions:,}. "
        + (f"It would move {change.moves:,}. " if change.moves else "")
        + f"Revision {change.revision} stays in force."
    )
    later = "start after moves or preemption" if change.moves else "start after preemption"
    fates = [(move, later if move.after_preemption else "start") for move in change.would_start]
    fates += [(move, f"be preempted for job {move.claimant}") for move in change.would_preempt]
    rows = [(move.job, move.queue, move.node, fate) for move, fate in fates]
    rows += [
        (one.job, one.queue, f"{one.source} to {one.destination}", f"be {one.reason}")
        for one in change.would_move
    ]
    if rows:
        print_table(("JOB", "QUEUE", "NODE", "WOULD"), rows)
    if (unlisted := change.starts + change.preemptions + change.moves - len(rows)) > 0:
        click.echo(f"And {unlisted:,} more.")
