"""File systems of a test's own, and ways to spoil a file."""

import contextlib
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


def flip_a_bit(path, at=2000):
    """Doing it twice mends the file."""
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1]))
