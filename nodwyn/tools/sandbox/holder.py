"""The program that holds a session's namespaces open, and does inside them what nodwyn asks.

It is run as a script, with nothing but the standard library. Its stdin is a socket to nodwyn: each
request gets one answer, an errno with any descriptors, and it ends when nodwyn does.
"""

import ctypes
import os
import socket
import sys

_OPEN_TREE, _MOVE_MOUNT = 428, 429  # the same on every architecture
_AT_FDCWD, _CLONE_THE_LINK_ITSELF, _FROM_THE_DESCRIPTOR = -100, 0x101, 4
_SHARED_RECURSIVELY = 0x104000


def _mount_link(libc: ctypes.CDLL, link: bytes, place: bytes) -> None:
    """bubblewrap follows links, so it cannot mount one."""
    if os.path.islink(place):  # noqa: PTH114
        return
    long = ctypes.c_long
    here = long(_AT_FDCWD)
    tree = libc.syscall(long(_OPEN_TREE), here, link, long(_CLONE_THE_LINK_ITSELF))
    if tree < 0:
        raise OSError(ctypes.get_errno(), "open_tree")
    try:
        arguments = long(tree), b"", here, place, long(_FROM_THE_DESCRIPTOR)
        if libc.syscall(long(_MOVE_MOUNT), *arguments) < 0:
            raise OSError(ctypes.get_errno(), "move_mount")
    finally:
        os.close(tree)


def _serve(link: bytes) -> None:
    libc, nodwyn = ctypes.CDLL(None, use_errno=True), socket.socket(fileno=0)
    # So that a mount made later reaches the commands that are running. It never reaches the host.
    libc.mount(None, b"/", None, ctypes.c_ulong(_SHARED_RECURSIVELY), None)
    while request := nodwyn.recv(8192):
        verb, _, rest = request.partition(b" ")
        opened, errno = [], 0
        try:
            if verb == b"namespace":
                opened.append(os.open(b"/proc/self/ns/" + rest, os.O_RDONLY))
            elif verb == b"socket":
                opened.append(socket.socket(*map(int, rest.split())).detach())
            else:
                _mount_link(libc, link, rest)
        except OSError as error:
            errno = error.errno or 1
        socket.send_fds(nodwyn, [b"%d" % errno], opened)
        for descriptor in opened:
            os.close(descriptor)


if __name__ == "__main__":
    _serve(os.fsencode(sys.argv[1]))
