"""Giving a file of the project new bytes, and keeping all else that it has."""

import errno
import os
import stat
from contextlib import suppress

from nodwyn.config.files import replace_in

_DEFAULT_ACL = "system.posix_acl_default"
# A new file gets its label from the folder, as the old one did.
_GIVEN_ANEW = {"security.selinux"}


def rewrite(
    folder: int, name: str, data: bytes, mode: int | None = None, *, keep_links: bool = True
) -> None:
    """Create or change the regular file `name` in an open folder.

    The file is replaced atomically where a new one can be just like it. One with other names, an
    ACL, extended attributes or another owner is written in place, and so is a mount point.
    """
    try:
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        old = None
    if old is None or not stat.S_ISREG(old.st_mode):
        replace_in(folder, name, data, mode)
        return
    is_linked = old.st_nlink > 1
    if (is_linked and not keep_links) or (not is_linked and _is_plain(folder, name, old)):
        try:
            replace_in(folder, name, data, mode)
            return
        except OSError as error:
            if is_linked or error.errno not in (errno.EBUSY, errno.EACCES):
                raise
    _write_in_place(folder, name, data, mode)


def _is_plain(folder: int, name: str, old: os.stat_result) -> bool:
    user = os.geteuid()
    if user and (old.st_uid != user or old.st_gid not in (os.getegid(), *os.getgroups())):
        return False
    # A new file would inherit the folder's default ACL, which the old one does not have.
    return not _attributes(folder, name) and _DEFAULT_ACL not in _attributes(folder, ".")


def _attributes(folder: int, name: str) -> set[str]:
    with suppress(OSError):  # the file system has none
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            return set(os.listxattr(file)) - _GIVEN_ANEW
        finally:
            os.close(file)
    return set()


def _write_in_place(folder: int, name: str, data: bytes, mode: int | None) -> None:
    """The file grows first, so that a full disk is met before any old byte is lost."""
    with os.fdopen(os.open(name, os.O_WRONLY | os.O_NOFOLLOW, dir_fd=folder), "wb", 0) as file:
        size = os.fstat(file.fileno()).st_size
        try:
            _write_at(file.fileno(), memoryview(data)[size:], size)
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
        _write_at(file.fileno(), memoryview(data)[:size], 0)
        file.truncate(len(data))
        if mode is not None and mode != stat.S_IMODE(os.fstat(file.fileno()).st_mode):
            os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())


def _write_at(file: int, data: memoryview, offset: int) -> None:
    while data:
        written = os.pwrite(file, data, offset)
        data, offset = data[written:], offset + written
