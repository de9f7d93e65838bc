from pathlib import Path

import pytest

from schedbus_sandbox.server import Server


class Anything(Server):
    def answers(self):
        return True


def test_a_test_in_this_folder_cannot_start_a_server(tmp_path):
    with pytest.raises(pytest.fail.Exception, match="belongs outside tests/unit"):
        Anything(Path("/bin/true"), tmp_path).start()
