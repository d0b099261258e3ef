"""moorage ui."""

import asyncio
import os
import sys
import webbrowser

import click

from moorage.connection import Connection
from moorage.decoding import moment
from moorage_cli.connecting import OutageNotice
from moorage_cli.terminal import json_option, print_outcome, say
from moorage_core import limits
from moorage_platform.home import api_target
from moorage_wire import web_pb2 as web
from moorage_wire.web_grpc import WebStub


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print the link, and open no browser.")
@json_option
def ui(only_print: bool, as_json: bool) -> None:
    """Open the web pages in a browser, signed in.

    The link holds a code that works once, within two minutes. Without a display it is printed.
    """
    link = asyncio.run(_sign_in_link())
    if not (only_print or as_json) and _has_display() and webbrowser.open(link.url):
        say(f"Opened {link.url.partition('/enter')[0]} in your browser.")
        return
    print_outcome({"url": link.url, "expires_at": moment(link.expires_us)}, link.url, as_json)
    if not as_json:
        say("Open that link within two minutes. It works once.")


async def _sign_in_link() -> web.SignInLink:
    connection = Connection(api_target, limits.CLIENT_PATIENCE_SECONDS, OutageNotice())
    try:
        request = web.SignInLinkRequest(host=api_target().host)
        return await connection.call(lambda stub: WebStub(stub.GetCaller.channel).CreateSignInLink, request)
    finally:
        connection.close()


def _has_display() -> bool:
    """Otherwise Python would start a browser in the terminal, and that would spend the code."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
