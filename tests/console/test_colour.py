"""Coloured code, in a real browser. The model is scripted."""

from playwright.sync_api import expect

# The string runs across the groups in which the page keeps lines.
SOURCE = 'def f():  # <b>é😀</b>\n    """' + "line\n" * 60 + '"""\n    return 1\n'


def test_code_is_coloured_and_stays_the_same_text(console, new_page, configure, server, project):
    configure()
    server.script(f"```python\n{SOURCE}```\n\n```no-such-language\ndef g(): pass\n```")
    task = console.call("session.open", repo=str(project))["id"]
    page = new_page(viewport={"width": 900, "height": 2000})
    page.goto(console.link)
    expect(page.get_by_role("link", name="Settings")).to_be_visible()
    page.goto(f"{console.origin}/#/task/{task}")
    console.call("session.send", id=task, text="show me")
    expect(page.locator(".code-keyword")).to_have_text(["def", "return"])
    expect(page.locator(".code-comment")).to_have_text("# <b>é😀</b>")
    expect(page.locator(".code-string")).to_have_count(2)
    assert page.locator("figure.code code").all_text_contents() == [SOURCE, "def g(): pass\n"]
