def check_sudo(box, user):
    """Checks what the real sudo and the agent's substitute share. `user` is the template's user."""
    assert box.output("sudo -n id -u") == "0\n"
    assert (
        box.output("echo piped | sudo tee /etc/by-sudo >/dev/null; cat /etc/by-sudo") == "piped\n"
    )
    # sudo must work from a folder that the target user may not enter.
    private = "mkdir -p -m 700 /tmp/private; cd /tmp/private"
    script = "sudo -u nobody A=1 sh -c 'echo $USER $SUDO_USER $A $(pwd -P)'"
    assert box.output(f"{private}; {script}") == f"nobody {user} 1 /tmp/private\n"
    assert box.output("X=1 sudo sh -c 'echo [$X]'; X=1 sudo -E sh -c 'echo [$X]'") == "[]\n[1]\n"
    assert box.output("sudo -i pwd; sudo -v; sudo -k") == "/root\n"
    assert box.output("sudo -s echo '$USER' 'a;b'") == "root a;b\n"
    assert box.output("sudo -u '#0' -g nogroup -- id -g") == "65534\n"
    assert "NOPASSWD: ALL" in box.output("sudo -l")
    assert box.output("sudo -l id -u").endswith("/bin/id -u\n")
    assert box.run("sudo -l no-such-program").exit["exit_code"] == 1
    assert box.run("sudo sh -c 'exit 7'").exit["exit_code"] == 7
    assert b"no-such-program: command not found" in box.run("sudo no-such-program").stderr
    stranger = box.run("sudo -n id", user="nobody")
    assert (stranger.exit["exit_code"], stranger.stdout) == (1, b"")
