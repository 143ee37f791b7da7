import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_each_limit_is_set_where_the_table_says():
    places = re.findall(
        r"`(\S+\.(?:py|js|scm))`((?: `\S+`)+)", (ROOT / "docs/limits.md").read_text()
    )
    assert len(places) > 100
    for file, names in places:
        source = (ROOT / ("" if file.endswith(".scm") else "nodwyn") / file).read_text()
        for name in names.replace("`", "").split():
            assert re.search(rf"(?m)^(\(define |const |export const )?{name} ", source), (
                file,
                name,
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor
