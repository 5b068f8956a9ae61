"""The examples in the manual, for tests that run them."""

import re

from tests.support.shared import ROOT


def examples(page, language):
    """The text of each fenced block of that language in a page such as `docs/rules.md`."""
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks, f"{page} has no {language} example"
    return blocks
