"""Lets one import of a framework serve all of xdist's workers: a supervisor forks a copy of itself for each."""

from __future__ import annotations

import os
import socket
import struct

from framework_workers.process.messages import Channel, readable

_CREDENTIALS = struct.Struct("iII")


def is_same_user(connection: socket.socket) -> bool:
    """An abstract socket leaves no file behind, and so has no permissions either."""
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _process, user, _group = _CREDENTIALS.unpack(peer)
    return user == os.geteuid()


def fork_for_clients(control: socket.socket, listener: socket.socket) -> Channel:
    """Returns in each copy, with the channel to its client. The original raises EOFError once `control` closes.

    The copies are never waited for, so that no other process gets the id by which a client kills its copy.
    """
    while control.fileno() not in readable([control.fileno(), listener.fileno()]):
        connection, _ = listener.accept()
        if is_same_user(connection) and os.fork() == 0:
            os.setsid()
            control.close()
            listener.close()
            channel = Channel(connection)
            os.environ.update(channel.receive())
            return channel
        connection.close()
    raise EOFError
