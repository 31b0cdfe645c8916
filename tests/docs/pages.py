"""Reading the manual's pages."""

import re

from tests.support.programs import CHECKOUT

PAGES = ["README.md", *sorted(str(path.relative_to(CHECKOUT)) for path in CHECKOUT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return (CHECKOUT / page).read_text(encoding="utf-8")


def blocks(page, language):
    found = [code for marked, code in FENCE.findall(read(page)) if marked == language]
    assert found, f"{page} has no {language} block"
    return found


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", read(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def readme_block(start):
    [block] = [block for block in blocks("README.md", "sh") if block.startswith(start)]
    return block
