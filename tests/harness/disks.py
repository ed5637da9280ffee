"""Private file systems for tests, and ways to fill them, cut their power and corrupt files."""

import contextlib
import errno
import fcntl
import os
import shutil
import struct
import subprocess


@contextlib.contextmanager
def mounted(folder, kind, size):
    image = folder.with_suffix(".img")
    folder.mkdir()
    subprocess.run(["truncate", "-s", size, image], check=True)
    subprocess.run([f"mkfs.{kind}", "-q", image], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def free_mib(folder):
    return shutil.disk_usage(folder).free >> 20


def used_mib(data_dir):
    """Returns the space that a data folder on a file system of its own really takes."""
    assert data_dir.is_mount(), "other programs would change the result"
    for folder in (data_dir / "cow", data_dir):
        if folder.exists():
            subprocess.run(["sync", "--file-system", folder], check=True)
    return shutil.disk_usage(data_dir).used >> 20


def fill(folder, leave_mib=None):
    """Fills the file system with one file, as another program might, and returns that file.

    By default it takes all the space, including the blocks reserved for root.
    """
    assert folder.is_mount(), "only a file system that the test made may be filled"
    filler = folder / "filler"
    with filler.open("ab") as file:
        size = filler.stat().st_size
        if leave_mib is not None:
            os.posix_fallocate(file.fileno(), size, (free_mib(folder) - leave_mib) << 20)
            return filler
        with contextlib.suppress(OSError):
            os.posix_fallocate(file.fileno(), size, 1 << 40)
        try:
            os.posix_fallocate(file.fileno(), filler.stat().st_size, 1 << 20)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                return filler
    raise AssertionError(f"{folder} is not full")


def shut_down(folder):
    """Makes an ext4 or XFS file system fail at once, without writing anything more."""
    ioc_shutdown, without_flushing = 0x8004587D, 2
    assert folder.is_mount(), "only a file system that the test made may be shut down"
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.ioctl(descriptor, ioc_shutdown, struct.pack("I", without_flushing))
    os.close(descriptor)


def cut_power(folder, end_users):
    """Simulates a power cut: `folder` keeps only what had been written to its device.

    `end_users` must kill every process that uses the folder.
    """
    image = folder.with_suffix(".img")
    shut_down(folder)
    copy = image.with_suffix(".copy")
    subprocess.run(["cp", "--sparse=always", image, copy], check=True)
    end_users()
    subprocess.run(["umount", "--lazy", folder], check=True)
    copy.rename(image)
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)


def flip_a_bit(path, at=2000):
    """Corrupts one bit of a file. Calling it again repairs the file."""
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1]))
