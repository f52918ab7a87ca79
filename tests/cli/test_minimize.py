import json
import signal
import subprocess
import sys
import time

import pytest

from condvm.cli import main
from condvm.optimize.program import read_numbers


def python(code):
    return ["--", sys.executable, "-S", "-c", "import sys, time; a = sys.argv[1:]; " + code]


def test_values_reach_the_program_as_plain_arguments(tmp_path, capsys):
    code = (
        "assert a[3:] == ['3', '$HOME; {other} *']; print('meshing');"
        "print('mass =', -(float(a[0][4:]) - 2) ** 2 - abs(int(a[1]) - 4))"
    )
    variables = ["w=-1:5", "n=1:6:int", "rate=1e-4:0.2:log", "k=3"]
    options = [f"--var={v}" for v in variables] + ["--maximize", "--json", "--max-evals=30"]
    options += ["--plot", str(tmp_path / "run.png"), "--workers=2"]
    words = ["--w={w}", "{n}", "{rate}", "{k}", "$HOME; {other} *"]
    assert main(["minimize", *options, *python(code), *words]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["failed"], report["evaluations"], report["best"]["x"]["n"]) == (0, 30, 4)
    assert report["best"]["value"] > -0.1
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_constraints_and_resuming(tmp_path, capsys):
    options = ["minimize", "--var=x=0:1", "--constraints=1", f"--journal={tmp_path / 'j'}"]
    for budget in (5, 12):
        assert main([*options, f"--max-evals={budget}", *python("print(*a, 0.3 - float(*a))")]) == 0
    out, err = capsys.readouterr()
    assert "holds 5 evaluations" in err and "best      0.300" in out
    assert len((tmp_path / "j").read_text().splitlines()) == 13


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (python("sys.exit('no licence')"), "exited with 1 | no licence"),
        (python("print('done')"), "must be one number, not 'done'"),
        (python("print('nan')"), "No evaluation has succeeded"),
        (["--timeout=0.05", *python("time.sleep(60)")], "no result within 0.05 s"),
        (["--", "no-such-simulator"], "cannot run"),
        (["--var=y=0,1", *python("")], "NAME=LOW:HIGH"),
        (["--var=y=0:1:log", *python("")], "positive"),
        (["--var=x=0:2", *python("")], "same name"),
        (["--var=y=0:2", *python(""), "{x}"], "not {y}"),
        (["--plot=run.doc", *python("")], "must end in .png"),
    ],
)
def test_errors_name_their_cause(arguments, cause, capsys):
    assert main(["minimize", "--var=x=0:1", "--max-evals=2", *arguments]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "output", ["1500 -2", "log\r\n1.5D+03, -2.\r\n\r\n", "result: +1.5e3;-2", " 1500\t-2 "]
)
def test_numbers_as_programs_print_them(output):
    assert read_numbers(output, 2) == [1500, -2]


@pytest.mark.parametrize("output", ["", "1,5", "3 of 4 done", "1 2", "0.5 s"])
def test_ambiguous_output_is_refused(output):
    with pytest.raises(ChildProcessError, match="one number"):
        read_numbers(output, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_terminating_the_run_ends_its_programs_and_records_no_failure(tmp_path):
    import fcntl

    lock, journal = tmp_path / "lock", tmp_path / "j"
    code = (
        "import fcntl; f = open(a[0], 'w'); fcntl.flock(f, fcntl.LOCK_SH);"
        "print(1, file=f, flush=True); time.sleep(60)"
    )
    entry = [sys.executable, "-c", "import sys, condvm.cli as c; sys.exit(c.main())", "minimize"]
    options = ["--var=x=0:1", "--workers=2", f"--journal={journal}"]
    with subprocess.Popen([*entry, *options, *python(code), lock]) as run:
        while run.poll() is None and not (lock.exists() and lock.read_text()):
            time.sleep(0.05)
        run.send_signal(signal.SIGTERM)
        assert run.wait(30) == 130
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert len(journal.read_text().splitlines()) == 1
