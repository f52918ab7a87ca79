"""Run the chapters as a reader gets them: the site's notebooks, on the site's wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path

import pytest
import yaml

CHAPTERS = sorted(path.name for path in Path(__file__).parents[2].glob("notebooks/*.ipynb"))
#: Without the path to a checkout, which would hide what the wheel lacks.
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def reader(site, tmp_path_factory):
    """Run a program in a new environment that holds what the Install page names."""
    folder = tmp_path_factory.mktemp("reader")
    wheel = re.search(r'href="\.\./(\S+\.whl)"', (site / "book/install.html").read_text("utf-8"))[1]
    run(sys.executable, "-m", "venv", folder)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    path = os.pathsep.join([str(programs), CLEAN["PATH"]])
    environment = CLEAN | {"PATH": path, "OMP_NUM_THREADS": "1"}

    def call(program, *arguments, cwd=folder):
        return run(programs / program, *arguments, cwd=cwd, env=environment)

    # Of JupyterLab, the two parts that run a notebook.
    call(
        "pip", "install", "--no-compile", f"{site / wheel}[nod]", "pandas", "ipykernel", "nbclient"
    )
    return call


def test_the_demo_runs_from_the_wheel(reader, tmp_path):
    assert "libSVM" in reader("condvm", "demo", cwd=tmp_path)
    assert list(tmp_path.glob("*.png"))


def test_each_download_runs_in_an_empty_folder(site, reader, tmp_path):
    def execute(name):
        (folder := tmp_path / name).mkdir()
        shutil.copy(site / "_sources/notebooks" / name, folder)
        reader("jupyter-execute", name, cwd=folder)

    # A chapter gains little from a second thread, so each gets one and they run side by side.
    with ThreadPoolExecutor(min(os.cpu_count(), 4)) as pool:
        runs = {name: pool.submit(execute, name) for name in CHAPTERS}
    failed = [f"{name}: {error}" for name, one in runs.items() if (error := one.exception())]
    assert runs and not failed, "\n".join(failed)


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_download_is_plain_markdown_and_the_same_code(name, root, site):
    def sources(folder, kind):
        cells = json.loads((folder / "notebooks" / name).read_text("utf-8"))["cells"]
        return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == kind)

    text = sources(site / "_sources", "markdown")
    assert not re.findall(r"\{[a-z:]+\}`|(?:```|:::)\{|\$\$ \(|^\(\S+\)=$|n\.d\.\]", text, re.M)
    assert re.search(r"### Exercise \d+\.1: \w", text) and re.search(r"\*\*Fig\. \d+\.1\*\*", text)
    assert sources(site / "_sources", "code") == sources(root, "code")


def test_a_build_with_an_address_launches_chapters_and_no_other_page(root, tmp_path):
    pytest.importorskip("jupyter_book", reason="the book extra is not installed")
    config = {
        "repository": {"url": "https://github.com/owner/name.git", "branch": "main"},
        "execute": {"execute_notebooks": "off"},
        "sphinx": {"local_extensions": {"hosting": str(root / "book/_extension")}},
    }
    (tmp_path / "_config.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "_toc.yml").write_text("root: book/index\nentries: [file: notebooks/smo]")
    for page in ("book/index.md", "notebooks/smo.ipynb"):
        (tmp_path / page).parent.mkdir()
        shutil.copy(root / page, tmp_path / page)
    run(Path(sys.executable).with_name("jupyter-book"), "build", tmp_path)

    chapter = unescape((tmp_path / "_build/html/notebooks/smo.html").read_text("utf-8"))
    offer = re.search(r'<p class="run">.*?</p>', chapter)[0]
    assert re.findall(r'href="(http[^"]+)"', offer) == [
        "https://mybinder.org/v2/gh/owner/name/main?urlpath=lab/tree/notebooks/smo.ipynb",
        "https://colab.research.google.com/github/owner/name/blob/main/notebooks/smo.ipynb",
    ]
    assert '%pip install "condvm[nod] @ git+https://github.com/owner/name@main"' in offer
    assert "mybinder" not in (tmp_path / "_build/html/book/index.html").read_text("utf-8")
