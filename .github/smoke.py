"""Uses an installed rayfit, as a command and as a module. It needs no Ray."""

import json
import subprocess
from pathlib import Path

import rayfit

EXAMPLES = Path(__file__).parents[1] / "examples"


def codes(command: str, example: str) -> list[str]:
    result = subprocess.run(["rayfit", command, "--json", str(EXAMPLES / example)], stdout=subprocess.PIPE)
    assert result.returncode == 1, result
    return [finding["code"] for finding in json.loads(result.stdout)["findings"]]


assert codes("why", "story3.txt") == ["idle-reservation", "misspelled-resource"]
assert codes("check", "story1.yaml") == ["wrong-accelerator"]
report = rayfit.check([{"CPU": 999}], cluster=EXAMPLES / "story1.yaml")
assert "exceeds-node" in [finding.code for finding in report.findings]
