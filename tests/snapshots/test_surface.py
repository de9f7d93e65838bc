"""The library, the commands, the subjects and the JSON shapes only grow."""

import pytest

from scripts import schema
from tests.snapshots.surface import SURFACES, saved

REFRESH = "python -m tests.snapshots.refresh"


@pytest.mark.parametrize("name", SURFACES)
def test_nothing_is_removed_or_changed(name):
    assert saved(name)
    if lost := sorted(saved(name) - set(SURFACES[name]())):
        pytest.fail(
            "\n  ".join(["Users depend on these, which are gone or changed:", *lost]), False
        )


@pytest.mark.parametrize("name", SURFACES)
def test_what_is_new_is_recorded(name):
    if new := sorted(set(SURFACES[name]()) - saved(name)):
        pytest.fail("\n  ".join([f"To promise these from now on, run `{REFRESH}`:", *new]), False)


def test_the_published_schema_is_that_of_the_structs():
    if schema.FILE.read_text() != schema.text():
        pytest.fail(f"{schema.FILE.name} is out of date: run `{REFRESH}`", False)


def test_no_two_structs_share_a_name():
    """The schema would then name both by their modules, and so rename the released one."""
    assert [line for line in SURFACES["shapes"]() if "schedbus.model" in line] == []
