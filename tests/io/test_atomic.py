import os
import stat

import pytest
from matplotlib.figure import Figure

from condvm.io.atomic import atomic_path, save_figure


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, fault):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(fault), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise fault
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")
def test_a_private_file_behind_a_link_stays_private_and_linked(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with atomic_path(link) as scratch:
        scratch.write_text("new")
        assert real.read_text() == "old"
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with atomic_path(tmp_path / "pipe") as scratch:
        assert scratch == tmp_path / "pipe"
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("no/file", "does not exist")])
def test_an_impossible_path_is_named(tmp_path, name, cause):
    with pytest.raises(OSError, match=cause), atomic_path(tmp_path / name):
        pass


@pytest.mark.parametrize(("name", "start"), [("figure", b"\x89PNG"), ("figure.PDF", b"%PDF")])
def test_a_figure_is_saved_under_just_its_name(tmp_path, name, start):
    save_figure(Figure(), tmp_path / name)
    assert [(path.name, path.read_bytes()[:4]) for path in tmp_path.iterdir()] == [(name, start)]
