"""The links in the README, the changelog and docs/."""
import re

from support.harness import ROOT

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *DOCS]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.is_file() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_a_heading():
    assert not [(page.name, link) for page in PAGES for link in links(page)
                if not resolves(page, link)]


def test_the_readme_links_every_page():
    assert not {f"docs/{page.name}" for page in DOCS} - set(links(README))


def test_every_reason_for_an_unknown_frame_is_explained():
    source = (ROOT / "src/binary/unknown_reason.c").read_text()
    keywords = set(re.findall(r'\{"([a-z-]+)",', source)) - {"known"}
    page = (ROOT / "docs/symbols.md").read_text()
    assert keywords == set(re.findall(r"^\| `([a-z-]+)` \|", page, re.M))
