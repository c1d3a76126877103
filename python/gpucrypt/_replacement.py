"""Gives a path its new contents all at once, or not at all."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import tempfile
from typing import BinaryIO

_MOST_LINKS = 40  # as in Linux
# A folder that isn't ours to change, or a file that is a mount point.
_NAME_IS_FIXED = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV)


class Replacement:
    """Write to `file`, then commit(), then close(). Without commit(), the path stays as it was.

    `file` is a new file beside the path's target, which commit() renames. There are two exceptions:

    - `file` is the target itself where others may be holding it open, to read what we write: a
      device, a pipe, /dev/fd/N, and an empty file, such as tempfile makes.
    - Where the target can be written but not renamed over, commit() copies into it.

    With `exclusive`, the path must not exist, and is claimed at once.
    """

    def __init__(self, path: str | os.PathLike[str], exclusive: bool = False) -> None:
        self._old: BinaryIO | None = None
        self._folder: int | None = None
        self._unwanted: str | None = None  # a name in the folder that close() removes
        self._is_direct = exclusive
        with contextlib.ExitStack() as self._cleanup:
            try:
                self.file = self._open(os.fsdecode(path), exclusive)
            except OSError as error:
                raise OSError(error.errno, error.strerror, os.fspath(path)) from None
            self._cleanup = self._cleanup.pop_all()

    def commit(self) -> None:
        if self._is_direct:
            self._unwanted = None
            return
        if self._old is not None:
            os.fsync(self.file.fileno())  # or a crash could leave neither the old nor the new
        if self._folder is None or not self._rename():
            self._copy_into_old()

    def close(self) -> None:
        with self._cleanup:
            name, self._unwanted = self._unwanted, None
            if name is not None:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=self._folder)

    def _open(self, path: str, exclusive: bool) -> BinaryIO:
        if exclusive:
            self._open_folder(path)
            file = self._own(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), "wb")
            self._unwanted = self._name
            return file
        with contextlib.suppress(FileNotFoundError):
            self._old = self._own(os.open(path, os.O_WRONLY), "wb")
        target = _follow_links(path)
        if self._old is None:
            return self._create_beside(target or path, 0o666)
        old = os.fstat(self._old.fileno())
        if target is None or not stat.S_ISREG(old.st_mode) or old.st_size == 0:
            if stat.S_ISREG(old.st_mode):
                self._old.truncate()
            self._is_direct = True
            return self._old
        try:
            file = self._create_beside(target, 0o600)
        except OSError as error:
            if error.errno not in _NAME_IS_FIXED:
                raise
            self._folder = None
            return self._cleanup.enter_context(tempfile.TemporaryFile(buffering=0))
        _copy_access(self._old.fileno(), file.fileno())
        return file

    def _own(self, descriptor: int, mode: str) -> BinaryIO:
        return self._cleanup.enter_context(open(descriptor, mode, buffering=0))  # type: ignore[return-value]

    def _open_folder(self, path: str) -> None:
        folder, self._name = os.path.split(path)
        if not self._name:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        self._folder = os.open(folder or ".", os.O_PATH | os.O_DIRECTORY)
        self._cleanup.callback(os.close, self._folder)

    def _create_beside(self, target: str, mode: int) -> BinaryIO:
        """The file has no name if that is possible, so that even a killed process leaves none."""
        self._open_folder(target)
        if os.path.isdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                flags = os.O_RDWR | os.O_TMPFILE
                return self._own(os.open(".", flags, mode, dir_fd=self._folder), "r+b")
        name, flags = _temporary_name(), os.O_RDWR | os.O_CREAT | os.O_EXCL
        file = self._own(os.open(name, flags, mode, dir_fd=self._folder), "r+b")
        self._unwanted = name
        return file

    def _rename(self) -> bool:
        folder = self._folder
        try:
            if self._unwanted is None:
                self._unwanted = _temporary_name()
                os.link(f"/proc/self/fd/{self.file.fileno()}", self._unwanted, dst_dir_fd=folder)
            os.rename(self._unwanted, self._name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError as error:
            if self._old is None or error.errno not in _NAME_IS_FIXED:
                raise
            return False
        self._unwanted = None
        return True

    def _copy_into_old(self) -> None:
        assert self._old is not None
        self.file.seek(0)
        with open(self._old.fileno(), "wb", closefd=False) as old:
            shutil.copyfileobj(self.file, old, 1 << 20)
            old.truncate()


def _temporary_name() -> str:
    return f".gpucrypt-{secrets.token_hex(8)}.part"


def _follow_links(path: str) -> str | None:
    """The path that links lead to, or None if they lead to a descriptor, as /dev/stdout does."""
    for _ in range(_MOST_LINKS):
        if not os.path.islink(path):
            break
        folder = os.path.realpath(os.path.dirname(path))
        if folder.startswith("/proc/"):
            return None
        path = os.path.join(folder, os.readlink(path))
    return path


def _copy_access(old: int, new: int) -> None:
    """Copies the owner, the mode, the ACL and other attributes, as far as we are allowed to."""
    status = os.fstat(old)
    for owner in (status.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(new, owner, status.st_gid)
            break
    with contextlib.suppress(OSError):
        os.removexattr(new, "system.posix_acl_access")  # the folder's default may grant more
    with contextlib.suppress(OSError):
        for name in os.listxattr(old):
            with contextlib.suppress(OSError):
                os.setxattr(new, name, os.getxattr(old, name))
    # Another group must not inherit the old group's rights.
    withheld = 0 if os.fstat(new).st_gid == status.st_gid else stat.S_IRWXG
    with contextlib.suppress(OSError):
        os.fchmod(new, status.st_mode & 0o777 & ~withheld)
