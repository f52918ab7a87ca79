from matplotlib.image import imread

from condvm.cli import main


def test_demo_prints_a_table_and_saves_the_figure(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "roll.png")]) == 0
    lines = capsys.readouterr().out.splitlines()
    peer, _, ours = (line.split() for line in lines if line.endswith("%"))
    assert ours[1] == "500,000" and int(ours[2]) <= 32
    assert float(ours[-1].rstrip("%")) > float(peer[-1].rstrip("%")) > 98
    assert imread(tmp_path / "roll.png").std() > 0


def test_a_missing_folder_is_named(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "absent" / "roll.png")]) == 1
    assert "folder does not exist" in capsys.readouterr().err
