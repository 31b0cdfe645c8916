"""The faults that a check finds. All are counted, but a ruined file has millions, so only the first are shown."""

from dataclasses import asdict
from typing import Annotated

from baccarat.base.text import count
from baccarat.cli.options import setting
from baccarat.cli.output import say
from baccarat.evidence.findings import Finding

DEFAULT_MAX_FINDINGS = 100

MaxFindings = Annotated[int, setting("--max-findings", "The most faults to list. All are counted.", min=0, metavar="N")]


class Findings:
    """As text, each is printed when it is found."""

    def __init__(self, most: int) -> None:
        self._most, self._shown, self.total = most, list[Finding](), 0

    def add(self, finding: Finding) -> None:
        self.total += 1
        if self.total <= self._most:
            self._shown.append(finding)
            say(str(finding))

    def finish(self) -> dict[str, object]:
        """Say how many were left out, and give all as JSON."""
        if left_out := self.total - len(self._shown):
            say(f"{count(left_out, 'more fault')} not listed; raise --max-findings.")
        return {"findings": [asdict(each) for each in self._shown], "findings_left_out": left_out}
