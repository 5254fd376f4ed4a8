"""What the tests need from the machine: programs, ports and patience."""

import os
import shutil
import socket
import time

import pytest


def missing(what, how_to_get_it):
    """Skips the test, or fails it where every server and browser should be installed."""
    message = f"{what} is not installed. {how_to_get_it}"
    if os.environ.get("REQUIRE_TEST_SERVERS"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def program(*names, how_to_get_it):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0], how_to_get_it)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, *, seconds=120, every=0.25):
    """The first true value of `condition()`. The limit only stops a test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(every)
    return value
