"""A fault of the machine is not taken for damage to a model file, nor the other way round."""

import errno
import os
import zipfile

import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.storage import model_file


@pytest.fixture
def sound(tmp_path):
    wu.save(wu.LinearRegression().fit([[0.0], [1.0], [3.0]], [1.0, 2.0, 5.0]), tmp_path / "sound")
    return tmp_path / "sound"


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (MemoryError(), "ran out of memory"),
        (OSError(errno.EMFILE, os.strerror(errno.EMFILE)), os.strerror(errno.EMFILE)),
    ],
)
def test_a_fault_while_loading_exits_with_1(sound, fault, said, monkeypatch, capsys):
    def fail(tree):
        raise fault

    monkeypatch.setattr(model_file, "decode", fail)
    assert run(["predict", str(sound), "new.csv"]) == 1
    message = capsys.readouterr().err
    assert said in message
    assert "damaged" not in message


def test_an_array_that_claims_petabytes_is_damage(sound, tmp_path):
    with zipfile.ZipFile(sound) as old, zipfile.ZipFile(tmp_path / "false", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, content.replace(b"(1,), }" + 15 * b" ", b"(1000000000000000,), }"))
    with pytest.raises(wu.InputError, match="damaged"):
        wu.load(tmp_path / "false")
