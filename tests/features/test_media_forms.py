"""Media in the forms that their usual programs write give the features of the plain form."""

import errno
import os
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import weighup as wu
from weighup.features import images

CORPUS = Path(__file__).parents[1] / "storage" / "corpus" / "format-1"
PICTURE = np.random.default_rng(0).integers(256, size=(6, 10, 3)).astype(np.uint8)
GREY = PICTURE[..., 0]


def pixels(item, mode="grey"):
    found = wu.ImageEncoder((6, 10), mode=mode).fit_transform([item])[0]
    return 255 * found.reshape(6, 10, -1).squeeze()


@pytest.mark.parametrize(
    "values",
    [
        (GREY / 255).astype(np.float32),
        GREY.astype(np.float32),
        GREY.astype(np.int32),
        GREY.astype(np.int32) * 257,
        GREY.astype(np.uint16) * 257,
    ],
    ids=["fractions", "floats to 255", "32 bits to 255", "32 bits to 65,535", "16 bits"],
)
def test_deep_pictures_in_files_and_arrays(values, tmp_path):
    Image.fromarray(values).save(tmp_path / "deep.tif")
    for item in (tmp_path / "deep.tif", Image.fromarray(values), values, values[..., None]):
        np.testing.assert_allclose(pixels(item), GREY, atol=1.001)


def test_an_array_with_its_channels_first():
    np.testing.assert_allclose(pixels(PICTURE.transpose(2, 0, 1) / 255, "rgb"), PICTURE, atol=1e-3)


def test_a_pixel_without_data_is_white():
    values = np.where(GREY > 200, np.nan, GREY / 255)
    np.testing.assert_allclose(pixels(values), np.where(GREY > 200, 255, GREY), atol=1e-3)


@pytest.mark.parametrize(("low", "high"), [(-1000, 3000), (-1, 1), (0, 4.5), (0, 1e6)])
def test_a_picture_whose_white_is_unknown_is_named(low, high, tmp_path):
    values = np.linspace(low, high, 60, dtype=np.float32).reshape(6, 10)
    Image.fromarray(values).save(tmp_path / "scan.tif")
    with pytest.raises(wu.InputError, match=f"Row 0 .*scan.tif.* has values from {low} to"):
        pixels(tmp_path / "scan.tif")


#: For each orientation in Exif, the stored pixels of an upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("name", "options"), [("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.png", {})]
)
def test_every_orientation_is_turned_upright(orientation, name, options, tmp_path):
    tags = Image.Exif()
    tags[274] = orientation
    opaque = np.dstack([PICTURE, np.full_like(GREY, 255)])
    for upright, mode, right in ((GREY, "grey", GREY), (opaque, "rgb", PICTURE)):
        Image.fromarray(STORED[orientation](upright)).save(tmp_path / name, exif=tags, **options)
        np.testing.assert_allclose(pixels(tmp_path / name, mode), right, atol=1e-3)
        assert images.shape_of(tmp_path / name) == (6, 10, mode == "rgb")


@pytest.mark.parametrize("channels", [1, 2, 6])
def test_a_sounds_channels_may_be_rows_or_columns(channels):
    tracks = np.random.default_rng(1).normal(size=(channels, 9000)).cumsum(axis=1)
    sounds = [(tracks, 22050), (tracks.T, 22050), (tracks.mean(axis=0), 22050)]
    rows, columns, mixed = wu.AudioEncoder("spectrum").fit_transform(sounds)
    np.testing.assert_allclose([rows, columns], [mixed, mixed], atol=0.01)


@pytest.mark.parametrize("shape", [(128, 300), (4, 2, 5000)])
def test_a_spectrogram_or_a_batch_is_not_one_sound(shape):
    with pytest.raises(wu.InputError, match="not samples and channels"):
        wu.AudioEncoder("spectrum").fit_transform([(np.ones(shape), 16000)])


CARVONES = ["CC1=CC[C@H](CC1=O)C(C)=C", "CC1=CC[C@@H](CC1=O)C(C)=C"]


@pytest.mark.parametrize("pair", [CARVONES, ["OC(=O)/C=C/C(O)=O", r"OC(=O)/C=C\C(O)=O"]])
def test_stereoisomers_differ_but_not_to_an_encoder_saved_in_format_1(pair):
    new = wu.MoleculeEncoder().fit_transform(pair).toarray()
    old = wu.load(CORPUS / "MoleculeEncoder.weighup").transform(pair).toarray()
    assert (new[0] != new[1]).any()
    assert (old[0] == old[1]).all()


def test_one_stereoisomer_has_one_fingerprint_however_it_is_written():
    found = wu.MoleculeEncoder().fit_transform(["F[C@H](Cl)Br", "Cl[C@@H](F)Br"]).toarray()
    assert (found[0] == found[1]).all()


def test_an_advisor_learns_which_mirror_image_is_active(tmp_path):
    def acids(lengths):
        return [f"N[C{hand}H](C(=O)O){'C' * n}" for n in lengths for hand in ("@", "@@")]

    past = {"smiles": acids(range(3, 43)), "active": ["yes", "no"] * 40}
    wu.save(wu.fit(past, "active", model="linear"), tmp_path / "model")
    chances = wu.load(tmp_path / "model").predict({"smiles": acids([50])})["p_yes"]
    assert chances[0] > 0.8 > 0.2 > chances[1]


@pytest.mark.parametrize(
    "smiles",
    ["\N{CYRILLIC CAPITAL LETTER ES}CCN", "CCC\N{GREEK CAPITAL LETTER NU}", "CC\tO", "C\nO"],
)
def test_a_stray_character_in_smiles_is_named(smiles):
    with pytest.raises(wu.InputError, match=r"Row 1 .* not valid SMILES, as it has '\\"):
        wu.MoleculeEncoder().fit_transform(["CCO", smiles])


def test_what_pasting_leaves_around_smiles_is_harmless():
    found = (
        wu.MoleculeEncoder().fit_transform(["CCN", "\ufeffCCN\u00a0", "CCN\u200b\r\n"]).toarray()
    )
    assert (found == found[0]).all()


@pytest.mark.parametrize("name", ["clip.avi", "clip.mkv"])
def test_a_videos_titles_may_be_in_any_encoding(name, tmp_path):
    with av.open(tmp_path / name, "w") as video:
        video.metadata["comment"] = "Zurich"
        stream = video.add_stream("mpeg4", rate=5, width=32, height=32)
        stream.metadata["title"] = "Zurich"
        for shade in range(0, 250, 25):
            frame = np.full((32, 32, 3), shade, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    content = (tmp_path / name).read_bytes()
    assert content.count(b"Zurich") == 2
    (tmp_path / f"old {name}").write_bytes(content.replace(b"Zurich", "Zürich".encode("cp850")))
    plain, old = wu.VideoEncoder().fit_transform([tmp_path / name, tmp_path / f"old {name}"])
    np.testing.assert_array_equal(old, plain)


def test_a_failing_disk_is_not_blamed_on_a_picture(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    Image.fromarray(GREY).save(tmp_path / "sound.png")
    monkeypatch.setattr(Image, "open", fail)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        pixels(tmp_path / "sound.png")
