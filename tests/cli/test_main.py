import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import condvm
from condvm.cli import demo, main
from condvm.io.atomic import atomic_path


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-m", "condvm", "--version"]
    assert subprocess.check_output(command, text=True).split() == ["condvm", condvm.__version__]


@pytest.mark.parametrize("command", ["fit", "minimize", "nod"])
def test_help_is_printed_in_any_locale(command):
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    out = subprocess.check_output([sys.executable, "-m", "condvm", command, "--help"], env=env)
    assert out.decode().startswith(f"usage: condvm {command}")


def test_a_request_to_end_leaves_no_scratch_file(tmp_path, monkeypatch):
    def run(args):
        with atomic_path(args.output):
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(demo, "run", run)
    assert main(["demo", "-o", str(tmp_path / "figure.png")]) == 130
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rows", ["a,b\n1,2\n", "0 1:1 2:2\n"])
def test_predicting_does_not_wait_for_scikit_learn(tmp_path, rows):
    model = Path(__file__).parents[1] / "storage/samples/version-1/exact.condvm"
    (tmp_path / "rows.csv").write_text(rows)
    command = [sys.executable, "-X", "importtime", "-m", "condvm", "predict", model, "rows.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "True\n" and "numpy" in done.stderr and "sklearn" not in done.stderr
