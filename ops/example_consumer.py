"""Tails Moorage's events, and prints a line of JSON for each job that ends badly.

    python ops/example_consumer.py CURSOR_FILE [--until-idle]

It goes on where it stopped. The cursor is saved after the work, so a crash may repeat a line but never
loses one: make what you do in `handle` safe to repeat, with the event's id as its key.
"""

import argparse
import json
import sys
from pathlib import Path

from moorage import Client, Event, MoorageError


def handle(event: Event) -> None:
    # Types that it does not know are passed over, since later releases add some.
    if event.type in ("failed", "preempted"):
        line = {"id": event.id, "job": event.job, "exit_code": event.exit_code, "reason": event.reason}
        print(json.dumps(line), flush=True)


def tail(cursor_file: Path, until_idle: bool) -> None:
    with Client() as client:
        # Positions mean something only within one log, and a restore begins another.
        incarnation = client.status().incarnation
        saved = json.loads(cursor_file.read_text()) if cursor_file.exists() else {}
        if saved.get("incarnation", incarnation) != incarnation:
            sys.exit(f"{cursor_file} belongs to another log. Delete it to start afresh.")
        # The SDK waits out restarts and changes of leader, without a gap or a repeat.
        for page in client.event_pages(start=saved.get("after"), follow=True, until_idle=until_idle):
            for event in page:
                handle(event)
            draft = cursor_file.with_name(f"{cursor_file.name}.new")
            draft.write_text(json.dumps({"incarnation": incarnation, "after": page[-1].id}))
            draft.replace(cursor_file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cursor_file", type=Path)
    parser.add_argument("--until-idle", action="store_true", help="stop once no job is unfinished")
    try:
        tail(**vars(parser.parse_args()))
    except MoorageError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
