"""Where things are, and how the tests run the programs of a build."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESTDATA = ROOT / "testdata"
BUILD = Path(os.environ.get("AUXFLOW_BUILD", ROOT / "build")).resolve()

# Only there to end a hang: sanitizers on a busy machine are slow.
TIMEOUT_SECONDS = 300


class Program:
    def __init__(self, name):
        self.path = BUILD / name

    def command(self, *arguments):
        return [str(self.path), *map(str, arguments)]

    def __call__(self, *arguments, status=0, **options):
        """Run to the end and check the exit code, unless `status` is None.

        `options` go to subprocess.run. Both outputs are captured, as text unless text=False.
        """
        defaults = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "timeout": TIMEOUT_SECONDS,
        }
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        result = subprocess.run(self.command(*arguments), **{**defaults, **options})
        assert status in (None, result.returncode), (
            f"{result.args} gave {result.returncode}, not {status}:\n{result.stderr}"
        )
        return result

    def json(self, *arguments, **options):
        """Run with --json and parse the output."""
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **options):
        return subprocess.Popen(self.command(*arguments), **options)
