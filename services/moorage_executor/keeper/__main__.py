"""The executor runs this with its state folder and the descriptor of a listening socket."""

import socket
import sys
from pathlib import Path

from moorage_executor.keeper.server import keep

listener = socket.socket(fileno=int(sys.argv[2]))
listener.set_inheritable(False)
keep(Path(sys.argv[1]), listener)
