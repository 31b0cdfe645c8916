"""The faults that a check finds. All are counted, but a ruined file has millions, so only the first are shown."""

from dataclasses import asdict
from typing import Annotated

from baccarat.base.text import count
from baccarat.cli.options import setting
from baccarat.cli.output import say, wants_json
from baccarat.evidence.findings import Finding

DEFAULT_MAX_FINDINGS = 100

MaxFindings = Annotated[int, setting("--max-findings", "The most faults to list. All are counted.", min=0, metavar="N")]


class Findings:
    """As text, each is printed when it is found. As JSON, they are kept for the end."""

    def __init__(self, most: int) -> None:
        self.total = 0
        self._most = most
        self._kept: list[Finding] = []

    def add(self, finding: Finding) -> None:
        self.total += 1
        if self.total > self._most:
            return
        if wants_json.get():
            self._kept.append(finding)
        else:
            say(str(finding))

    def to_json(self) -> dict[str, object]:
        return {"findings": [asdict(each) for each in self._kept], "findings_left_out": self._left_out}

    def describe_rest(self) -> list[str]:
        return [f"{count(self._left_out, 'more fault')} not listed; raise --max-findings."] if self._left_out else []

    @property
    def _left_out(self) -> int:
        return max(self.total - self._most, 0)
