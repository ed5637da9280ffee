"""The procedure of docs/operating.md."""

import subprocess

import pytest

from harness.belongings import Belongings


@pytest.mark.durability
def test_a_backup_restores_in_another_folder_with_the_original_gone(new_server, tmp_path):
    original = new_server().start()
    belongings = Belongings(original)
    belongings.awake.suspend()
    running = original.create()
    original.process.terminate()
    original.process.wait()
    backup = tmp_path / "space.tar"
    subprocess.run(["tar", "-cSf", backup, "-C", original.data_dir, "."], check=True)
    original.down()
    subprocess.run(["rm", "-r", original.data_dir], check=True)

    restored = new_server()
    restored.data_dir.mkdir()
    subprocess.run(["tar", "-xpf", backup, "-C", restored.data_dir], check=True)
    belongings.assert_whole_on(restored.start())
    running.server = restored
    running.until("failed")
