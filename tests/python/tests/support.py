import os
import subprocess
import sys
import textwrap


def run_python(program, **variables):
    """Runs a program in a process of its own."""
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def check_python(program, **variables):
    result = run_python(program, **variables)
    assert result.returncode == 0, result.stderr
    return result
