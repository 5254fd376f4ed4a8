import pytest

from tests.support.files import read_file, write


@pytest.fixture
def read(tmp_path):
    """`read(text, timezone=...)` gives the readings of a file with that text."""
    return lambda content, name="march.csv", **said: read_file(write(tmp_path, content, name), **said)
