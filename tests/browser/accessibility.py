"""axe-core's judgement of a page."""

from tests.support.programs import CHECKOUT

AXE = CHECKOUT / "tests/interop/node/node_modules/axe-core/axe.min.js"
# `preload` would fetch styles and media for rules that no page here gives cause for.
SERIOUS_FAULTS = """async () => {
  const { violations, passes } = await axe.run({ resultTypes: ["violations"], preload: false });
  if (!passes.length) throw new Error("axe-core checked nothing");
  return violations.flatMap(({ id, nodes }) => nodes
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`));
}"""


def serious_faults(page):
    """In what the page shows now. Its clock must be running."""
    # What a test evaluates is not bound by the page's content security policy, as a script element would be.
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    return page.evaluate(SERIOUS_FAULTS)


def expect_accessible(page):
    faults = serious_faults(page)
    assert not faults, "\n".join(faults)
