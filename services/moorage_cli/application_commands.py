"""moorage app."""

from typing import Any

import click

from moorage import Application
from moorage_cli.connecting import connect
from moorage_cli.job_settings import setting_options, stated
from moorage_cli.terminal import (
    json_option,
    local_time,
    print_fields,
    print_json,
    print_outcome,
    print_table,
    say,
)
from moorage_core.quantities import format_duration


@click.group()
def app() -> None:
    """Save, list and disable applications: environments that jobs name with --app."""


@app.command()
@click.argument("name")
@setting_options(["image", "setup", "env", "files", "cpu", "memory", "gpus", "grace"])
@click.option("--description", metavar="TEXT", help="What it is for.")
@json_option
def save(name: str, as_json: bool, **settings: Any) -> None:
    """Save a new version with just these settings. A job's own settings win over them."""
    with connect() as client:
        saved = client.save_application(name, **stated(settings))
    use = f"It is disabled: moorage app enable {name}" if saved.disabled else f"Use it with --app {name}"
    print_outcome(saved, f"Saved {saved.id}. {use}", as_json)


@app.command("list")
@click.argument("name", default="")
@json_option
def list_applications(name: str, as_json: bool) -> None:
    """List the latest version of each application, or every version of one."""
    with connect() as client:
        found = client.applications(name)
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["NAME", "VERSION", "STATE", "OWNER", "SAVED", "DESCRIPTION"],
            [
                (one.name, one.version, _state(one), one.owner, local_time(one.saved), one.description)
                for one in found
            ],
        )
    else:
        say("There are no applications. Make one with: moorage app save NAME --setup '...'")


@app.command()
@click.argument("name", metavar="NAME[@VERSION]")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show an application's settings, by default those of its latest version."""
    with connect() as client:
        found = client.application(name)
    if as_json:
        print_json(found)
        return
    print_fields(
        [
            ("Application", found.id),
            ("State", _state(found)),
            ("Description", found.description),
            ("Owner", found.owner),
            ("Saved", local_time(found.saved)),
            ("Image", found.image),
            *(("Set-up", line) for line in found.setup.splitlines()),
            *(("Variable", f"{variable}={value}") for variable, value in found.env.items()),
            *(("File", f"{file.path} from {file.source}") for file in found.files),
            ("Resources", ", ".join(f"{resource} {amount}" for resource, amount in found.resources.items())),
            ("Grace", None if found.grace_s is None else format_duration(found.grace_s)),
        ]
    )


@app.command()
@click.argument("name")
@json_option
def disable(name: str, as_json: bool) -> None:
    """Refuse new jobs of every version. Jobs that were submitted go on."""
    with connect() as client:
        print_outcome(client.disable_application(name), f"Application {name} is disabled.", as_json)


@app.command()
@click.argument("name")
@json_option
def enable(name: str, as_json: bool) -> None:
    """Take new jobs again."""
    with connect() as client:
        print_outcome(client.enable_application(name), f"Application {name} is enabled.", as_json)


def _state(application: Application) -> str:
    return "disabled" if application.disabled else "enabled"
