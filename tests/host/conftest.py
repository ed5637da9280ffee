import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import TIMEOUT, until
from harness.server import SYSTEM_DIR

SHELL_PORT = 2222


class Machine:
    """An emulated host. Its disk lasts through reboots and power cuts."""

    def __init__(self, folder):
        self.folder, self.qemu = folder, None
        subprocess.run(
            ["cp", "--sparse=always", SYSTEM_DIR / "host-vm/root.ext4", folder], check=True
        )
        (folder / "payload").mkdir()
        subprocess.run(
            ["cp", os.environ["SPACE_TEST_PACKAGE"], folder / "payload/space.deb"], check=True
        )
        subprocess.run(
            ["mkfs.erofs", "--quiet", folder / "payload.erofs", folder / "payload"], check=True
        )

    def power_on(self):
        image = SYSTEM_DIR / "host-vm"
        with (self.folder / "console").open("wb") as console:
            self.qemu = subprocess.Popen(
                [
                    *(
                        "qemu-system-x86_64",
                        "-machine",
                        "q35",
                        "-accel",
                        "tcg",
                        "-cpu",
                        "max,la57=off",
                        "-m",
                        "4096",
                    ),
                    *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
                    *("-kernel", image / "vmlinuz", "-initrd", image / "initrd"),
                    *("-append", "console=ttyS0 quiet panic=-1 mitigations=off root=/dev/vda rw"),
                    *("-drive", f"file={self.folder}/root.ext4,format=raw,if=virtio"),
                    *(
                        "-drive",
                        f"file={self.folder}/payload.erofs,format=raw,if=virtio,readonly=on",
                    ),
                    *(
                        "-nic",
                        f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{SHELL_PORT}-:{SHELL_PORT}",
                    ),
                    *("-device", "virtio-rng-pci"),
                ],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        until(lambda: self.qemu.poll() is not None or "login:" in self.console, "the VM to boot")
        until(self.answers, "the VM's shell")

    def answers(self):
        assert self.qemu.poll() is None, self.console
        with contextlib.suppress(ConnectionError):
            return self.attempt("true") == ("", "0")
        return False

    @property
    def console(self):
        return (self.folder / "console").read_text(errors="replace")[-5000:]

    def attempt(self, script):
        """Runs a script as root. Returns its output, and its exit status as text."""
        with socket.create_connection(("127.0.0.1", SHELL_PORT), TIMEOUT) as shell:
            shell.sendall(
                f"(set -e\n{script}\n) </dev/null 2>&1; printf '\\n%s' $?; exit\n".encode()
            )
            output, _, status = shell.makefile(errors="replace").read().rpartition("\n")
        return output.strip(), status

    def run(self, script):
        output, status = self.attempt(script)
        assert status == "0", (script, output, self.attempt("journalctl -n 40 -u 'space*'")[0])
        return output

    def until(self, condition):
        self.run(
            f"timeout {TIMEOUT - 10} sh -c 'until {condition}; do sleep 2; done' >/dev/null 2>&1"
        )

    def reboot(self):
        self.attempt("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
        self.qemu.wait(TIMEOUT)
        self.power_on()

    def cut_power(self):
        self.qemu.kill()
        self.qemu.wait()


@pytest.fixture(scope="session")
def host():
    """A machine on which the package has just been installed."""
    with tempfile.TemporaryDirectory(prefix="space-host.", dir="/var/tmp") as folder:
        machine = Machine(Path(folder))
        try:
            machine.power_on()
            machine.run("mount -o ro /dev/vdb /mnt; dpkg -i /mnt/space.deb")
            machine.until("space sandbox list")
            yield machine
        finally:
            machine.cut_power()
