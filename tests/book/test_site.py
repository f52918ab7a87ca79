"""Open each page of the built site, and use it as a reader would."""

import re
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import condvm

ROOT = Path(__file__).parents[2]
ANIMATED = sorted(p.stem for p in ROOT.glob("notebooks/*.ipynb") if b"animate(" in p.read_bytes())
PAGES = re.findall(r"(?:file|root): (\S+)", (ROOT / "_toc.yml").read_text())
PAGES += ["book/api/condvm.CondensedSVC", "book/api/condvm.optimize.minimize"]
on_a_phone = pytest.mark.parametrize("page", ["phone"], indirect=True)


@cache
def anchors(path):
    return set(map(unescape, re.findall(r'\bid="([^"]+)"', path.read_text(encoding="utf-8"))))


def leads_somewhere(site, link):
    parts = urlsplit(link)
    path = site / unquote(parts.path).lstrip("/")
    return path.is_file() and (not parts.fragment or unquote(parts.fragment) in anchors(path))


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders(page, site, address, name):
    def each(selector, expression):
        return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")

    page.goto(f"/{name}.html")
    if page.locator(".math").count():
        page.evaluate("MathJax.startup.promise.then(() => null)")
    assert not each(".math:not(:has(mjx-container)), mjx-merror", "e.textContent")
    # MathJax shows an unknown command in red, and Markdown leaves stray dollars as text.
    assert not each("mjx-mtext[style*=red]", "e.parentNode.textContent")
    prose = each("article :is(p, td):not(:has(code))", "e.textContent")
    assert not [text for text in prose if re.search(r"\$.+\$|\{(eq|doc|ref|cite)", text)]

    assert all(each("img", "e.complete && e.naturalWidth > 0"))
    assert not [alt for alt in each("article img", "e.alt") if " " not in alt]
    links = {link for link in each("a[href]", "e.href") if link.startswith(address)}
    assert links and not [link for link in links if not leads_somewhere(site, link)]

    page.set_viewport_size({"width": 375, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth", timeout=3000)
    fits = "e => e.offsetWidth <= e.closest('p, div').clientWidth"
    page.wait_for_function(f"[...document.querySelectorAll('article mjx-math')].every({fits})")


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("shrinking", "notebooks/decomposition"),
        ("KKT", "notebooks/qp"),
        ("kernel trick", "notebooks/qp"),
        ("g(k)", "notebooks/merging"),
        ("probability", "book/guide/svm"),
    ],
)
def test_search_ranks_the_right_page_high_and_quotes_it(page, words, found):
    page.goto("/search.html")
    page.locator("input[type=search]:visible").first.fill(words)
    page.keyboard.press("Enter")
    hit = page.locator(f"#search-results li:nth-child(-n + 3):has(a[href*='{found}'])").first
    assert not re.search(r"\.ipynb|\.pdf", hit.locator(".context").inner_text())
    hit.locator("a").click()
    page.wait_for_url(f"**/{found}.html*")


@pytest.mark.parametrize("page", ["desktop", "phone"], indirect=True)
def test_a_solution_opens_by_its_title(page):
    page.goto("/notebooks/qp.html")
    solution = page.locator(".solution").first
    assert "toggle-hidden" in solution.get_attribute("class")
    solution.locator(".admonition-title").click(position={"x": 70, "y": 15})
    assert "toggle-hidden" not in solution.get_attribute("class")
    solution.locator(".cell_output").wait_for()


def test_every_solution_shows_an_answer(site):
    from bs4 import BeautifulSoup

    chapters = sorted(site.glob("notebooks/*.html"))
    silent = [
        (chapter.stem, number)
        for chapter in chapters
        for number, solution in enumerate(
            BeautifulSoup(chapter.read_bytes(), "html.parser").select("div.solution"), 1
        )
        if not solution.select(".cell_output")
    ]
    assert chapters and not silent


def test_each_public_name_has_a_page_that_the_guides_link_to(site):
    assert all((site / f"book/api/condvm.{name}.html").exists() for name in condvm.__all__)
    for estimator in ("CondensedSVC", "CondensedSVR", "ExactSVC", "ExactSVR"):
        methods = {f"condvm.{estimator}.{name}" for name in ("fit", "predict", "score")}
        assert methods <= anchors(site / f"book/api/condvm.{estimator}.html")
    assert "api/condvm.CondensedSVC.html" in (site / "book/guide/svm.html").read_text("utf-8")


def test_a_class_links_to_its_own_method_before_a_function_of_that_name(site):
    from bs4 import BeautifulSoup

    page = BeautifulSoup((site / "book/api/condvm.nod.Laws.html").read_bytes(), "html.parser")
    links = {link["href"] for link in page.select("article dd p a") if link.text == "save"}
    assert links == {"#condvm.nod.Laws.save"}


def test_an_example_is_copied_without_prompts_or_output(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/book/api/condvm.datasets.make_swiss_roll.html")
    page.locator(".copybtn").first.click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("from condvm") and ">>>" not in copied and "array(" not in copied


def test_a_dark_device_gets_the_dark_theme(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/book/index.html")
    page.locator("html[data-theme=dark]").wait_for()


@on_a_phone
def test_a_figure_enlarges(page):
    page.goto("/book/index.html")
    page.locator("article img").first.click()
    assert page.locator("dialog[open] img").bounding_box()["width"] > 2 * 375
    page.mouse.click(180, 370)
    page.locator("dialog.enlarged").wait_for(state="detached")


@on_a_phone
def test_a_table_that_is_too_wide_says_so(page):
    page.goto("/book/benchmarks.html")
    assert "Our score" in page.locator(".scrolls").first.inner_text()
    page.set_viewport_size({"width": 1280, "height": 900})
    page.wait_for_function("!document.querySelector('.scrolls')")


@on_a_phone
def test_the_sections_close_over_the_chosen_one(page):
    page.goto("/notebooks/qp.html")
    page.locator(".secondary-toggle:visible").first.click()
    sections = page.locator(".bd-sidebar-secondary")
    sections.get_by_text("The kernel trick").click()
    sections.wait_for(state="hidden")


@on_a_phone
def test_the_contents_open_on_a_phone(page):
    page.goto("/book/index.html")
    link = page.locator(".bd-sidebar-primary a[href$='notebooks/smo.html']")
    assert not link.is_visible()
    page.locator(".primary-toggle:visible").first.click()
    link.click()
    page.wait_for_url("**/notebooks/smo.html")


@pytest.mark.parametrize("name", ANIMATED)
def test_an_animation_plays(page, name):
    page.goto(f"/notebooks/{name}.html")
    player = page.locator(".animation").first
    player.get_by_role("button", name="Play").click()
    player.locator("img").first.wait_for(state="hidden")
    assert player.locator("img:visible").count() == 1
