"""On a GPU if there is one, and otherwise on a stand-in, which must not be registered in this process."""

import subprocess
import sys
from pathlib import Path


def test_everything_that_takes_a_tensor_takes_one_on_a_device():
    tests = Path(__file__).with_name("on_a_device.py")
    command = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", "-p", "no:cacheprovider", tests]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
