import shutil

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_pixel_data_frame
from scan_checks import OBLIQUE, TO_LPS, assert_every_cut_is_refused, assert_read_as, noise, predict_file

PATIENT = "Doe^Jane"


def item(**elements):
    dataset = Dataset()
    for name, value in elements.items():
        if value is not None:
            setattr(dataset, name, value)
    return dataset


def rounded(numbers):
    return np.round(numbers, 6).tolist()


def placed(k, affine=OBLIQUE):
    lps = (TO_LPS @ affine)[:3]
    spacing = np.linalg.norm(lps[:, :2], axis=0)
    return {
        "ImagePositionPatient": rounded(lps @ [0, 0, k, 1]),
        "ImageOrientationPatient": rounded((lps[:, :2] / spacing).T.ravel()),
        "PixelSpacing": rounded(spacing[::-1]),
    }


def save(desk, name, pixels, syntax=uid.ExplicitVRLittleEndian, **elements):
    # Neither the length of this sequence nor that of its item is stated, and it has a position of its own.
    reference = item(ImagePositionPatient=[9, 9, 9], PatientName=PATIENT)
    reference.is_undefined_length_sequence_item = True
    usual = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": uid.generate_uid(entropy_srcs=[name]),
        "SeriesInstanceUID": "1.2.3",
        "PatientName": PATIENT,
        "ReferencedImageSequence": [reference],
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.astype(
            pixels.dtype.newbyteorder("<" if syntax.is_little_endian else ">")
        ).tobytes(),
    }
    dataset = item(**usual | elements)
    dataset["ReferencedImageSequence"].is_undefined_length = True
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    dataset.is_little_endian, dataset.is_implicit_VR = syntax.is_little_endian, syntax.is_implicit_VR
    if syntax.is_compressed:
        dataset.compress(syntax, encoding_plugin="pydicom")
    (desk / name).parent.mkdir(exist_ok=True)
    dataset.save_as(desk / name, write_like_original=False)
    return name


def series(desk, values, at=None, prefix="IM", affine=OBLIQUE, folder="s", **elements):
    """Neither the files' names nor their instance numbers are in the order of the slices."""
    for k, plane, number in zip(
        at or range(len(values)), values, desk.random.permutation(len(values)), strict=True
    ):
        own = {name: value(k) if callable(value) else value for name, value in elements.items()}
        save(
            desk, f"{folder}/{prefix}{number}", plane, **placed(k, affine) | {"InstanceNumber": number} | own
        )
    return folder


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
    ],
)
def test_a_series_is_sorted_by_position(desk, syntax):
    values = noise(desk, 4, 5, 6) * 40 - 2000
    series(desk, values, syntax=syntax, RescaleSlope=2, RescaleIntercept=-1024, SliceThickness=5)
    assert_read_as(desk, "s", values * 2 - 1024, OBLIQUE)
    assert_every_cut_is_refused(
        desk, save(desk, "one.dcm", values[0], syntax, SeriesInstanceUID="4.5"), count=25
    )


def test_the_prediction_overlays_and_names_no_patient(desk):
    values, tilted = noise(desk, 4, 5, 6), OBLIQUE.copy()
    tilted[:3, 2] += 0.9 * tilted[:3, 1]
    assert_read_as(desk, series(desk, values, affine=tilted), values, tilted)
    output = nib.load(predict_file(desk, "s/"))
    assert output.get_filename().endswith("out/s_predictions.nii.gz")
    np.testing.assert_allclose(output.affine, tilted, atol=1e-4)
    np.testing.assert_allclose(output.get_qform()[:, [0, 1, 3]], tilted[:, [0, 1, 3]], atol=1e-4)
    predict_file(desk, "s", "--format", "hdf5")
    assert not any(b"Doe" in path.read_bytes() for path in (desk / "out").iterdir())


def test_each_slice_has_its_own_rescale_and_unused_bits_are_dropped(desk):
    values = noise(desk, 4, 5, 6) - 50
    stored = values & 0x0FFF | 0x5000
    series(
        desk, stored, BitsStored=12, HighBit=11, RescaleSlope=lambda k: 0.5 + k, RescaleIntercept=lambda k: k
    )
    k = np.arange(4)[:, None, None]
    assert_read_as(desk, "s", values * (0.5 + k) + k, OBLIQUE)


def test_monochrome1_changes_no_value(desk):
    values = noise(desk, 4, 5, 6, dtype="u1")
    assert_read_as(desk, series(desk, values, PhotometricInterpretation="MONOCHROME1"), values, OBLIQUE)


def test_what_lies_beside_a_series_is_left_out(desk):
    values = noise(desk, 4, 5, 6)
    series(desk, values)
    other = noise(desk, 8, 8)
    save(desk, "s/scout", other, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **placed(0, np.eye(4)))
    save(desk, "s/dose report", other, SeriesInstanceUID="4.5")
    save(desk, "s/dose.dcm", other, SeriesInstanceUID="4.6", Modality="RTDOSE", **placed(0))
    shutil.copy(get_testdata_file("rtplan.dcm"), desk / "s")
    shutil.copy(get_testdata_file("DICOMDIR"), desk / "s")
    shutil.copy(desk / "s/IM1", desk / "s/IM1 (copy)")
    for name in ("README.txt", "LOCKFILE", "._IM0"):
        (desk / "s" / name).write_text("text" if "." in name else "")
    assert_read_as(desk, "s", values, OBLIQUE)


@pytest.mark.parametrize(
    "element", ["EchoTime", "TemporalPositionIdentifier", "TriggerTime", "AcquisitionNumber"]
)
def test_echoes_and_times_make_a_fourth_axis(desk, element):
    values = noise(desk, 2, 4, 5, 6)
    series(desk, values[0], prefix="b", **{element: 9})
    series(desk, values[1], prefix="a", **{element: 10})
    assert_read_as(desk, "s", values, OBLIQUE)
    (desk / "s/a2").unlink()
    assert "missing or repeated" in desk.refusal("inspect", "s")


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_enhanced_multi_frame(desk, syntax):
    values, order = noise(desk, 4, 5, 6), [2, 0, 3, 1]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=placed(0)["ImageOrientationPatient"])],
        PixelMeasuresSequence=[item(PixelSpacing=placed(0)["PixelSpacing"], SliceThickness=7)],
    )
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=placed(k)["ImagePositionPatient"])],
            PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=k)],
        )
        for k in order
    ]
    enhanced = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": groups}
    for name in ("volumes/a.dcm", "volumes/b.dcm", "export/IM_0001"):
        save(desk, name, values[order], syntax, NumberOfFrames=4, **enhanced)
    for name in ("volumes/a.dcm", "export", "export/IM_0001"):
        assert_read_as(desk, name, values * 2 + np.arange(4)[:, None, None], OBLIQUE)
    assert len(desk.json("predict", "run/model.h5", "volumes", "-o", "both")["files"]) == 2
    save(desk, "short.dcm", values[:3], syntax, NumberOfFrames=3, **enhanced)
    assert "3 frames, but describes 4" in desk.refusal("inspect", "short.dcm")


def test_frames_with_one_position(desk):
    values = noise(desk, 4, 5, 6, dtype="u4")
    dose = {"GridFrameOffsetVector": [0, 3, 6, 9], "DoseGridScaling": 0.25, "Modality": "RTDOSE"}
    assert_read_as(
        desk, save(desk, "a.dcm", values, NumberOfFrames=4, **dose, **placed(0)), values / 4, OBLIQUE
    )
    save(desk, "b.dcm", values[::-1], NumberOfFrames=4, SpacingBetweenSlices=-3, **placed(3))
    assert_read_as(desk, "b.dcm", values, OBLIQUE)


def test_slices_without_positions_go_by_their_numbers(desk):
    values = noise(desk, 4, 5, 6)
    series(desk, values, ImagePositionPatient=None, InstanceNumber=lambda k: k + 8, SliceThickness=2)
    assert assert_read_as(desk, "s", values)["spacing_um"] == [2000, 1250, 500]
    series(desk, values, [0, 1, 2, 4], ImagePositionPatient=None, InstanceNumber=lambda k: k)
    assert "do not follow" in desk.refusal("inspect", "s")


@pytest.mark.parametrize(
    ("at", "elements", "cause"),
    [
        ([0, 1, 3, 4], {}, "slices are missing"),
        ([0, 1, 2, 3.4], {}, "its slices are unevenly spaced"),
        ([0, 1, 1, 2], {}, "a slice is repeated"),
        (None, {"SeriesInstanceUID": lambda k: f"1.{k // 2}"}, "2 DICOM series"),
        (
            None,
            {"ImagePositionPatient": lambda k: placed(k)["ImagePositionPatient"] if k else None},
            "a position",
        ),
        (None, {"ImageOrientationPatient": lambda k: [1, 0, 0, 0, k % 2, 1 - k % 2]}, "their orientation"),
        (None, {"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "right angle"),
        (
            None,
            {
                "ImagePositionPatient": lambda k: [k % 2, 0, 9 * k],
                "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            },
            "aside",
        ),
        (None, {"PixelSpacing": lambda k: [1, 1 + k]}, "their pixel spacing"),
        (None, {"PixelSpacing": [1]}, "(0028,0030)"),
        (None, {"Rows": 6}, "its pixels take 60 bytes"),
        (None, {"Rows": 4}, "its pixels take 60 bytes"),
        (None, {"PhotometricInterpretation": lambda k: f"MONOCHROME{1 + k % 2}"}, "kind of pixels"),
        (None, {"PhotometricInterpretation": "PALETTE COLOR"}, "PALETTE COLOR"),
        (None, {"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "mosaic"),
    ],
)
def test_a_series_that_is_no_regular_grid(desk, at, elements, cause):
    message = desk.refusal("inspect", series(desk, noise(desk, 4, 5, 6), at, **elements))
    assert cause in message
    assert "Doe" not in message


def test_a_truncated_last_slice_and_a_slice_by_itself(desk):
    series(desk, noise(desk, 4, 5, 6))
    assert "give its folder" in desk.refusal("inspect", "s/IM2")
    whole = (desk / save(desk, "s/last", noise(desk, 5, 6), **placed(4))).read_bytes()
    for length in (whole.index(b"\x10\0\x10\0PN"), whole.index(b"\xe0\x7f"), len(whole) - 1):
        (desk / "s/last").write_bytes(whole[:length])
        assert "last: it is truncated" in desk.refusal("inspect", "s")


@pytest.mark.parametrize("kind", ["jp2klossless", "jpeg_ls_lossless"])
def test_compressed_frames_in_several_fragments(desk, kind):
    values = pydicom.dcmread(get_testdata_file("MR_small.dcm")).pixel_array
    dataset = pydicom.dcmread(get_testdata_file(f"MR_small_{kind}.dcm"))
    frame = next(generate_pixel_data_frame(dataset.PixelData, 1))
    del dataset.ImagePositionPatient
    dataset.NumberOfFrames = 2

    def write(frames):
        dataset.PixelData = encapsulate(frames, fragments_per_frame=3, has_bot=False)
        dataset.save_as(desk / "s.dcm")
        return "s.dcm"

    assert_read_as(desk, write([frame, frame]), np.stack([values, values]))
    assert "truncated or damaged" in desk.refusal("inspect", write([frame, frame[:2000]]))
    dataset.Rows = 60
    assert "not the image that its header describes" in desk.refusal("inspect", write([frame, frame]))


def test_the_slices_of_a_micro_ct_are_micrometres_apart(desk):
    values, affine = noise(desk, 4, 5, 6), np.diag([-0.004, -0.004, 0.004, 1])
    found = assert_read_as(desk, series(desk, values, affine=affine, AcquisitionNumber=int), values, affine)
    assert found["spacing"] == pytest.approx([4, 4, 4])


def test_acquisitions_that_are_shifted_within_the_plane_are_no_channels(desk):
    shifted = OBLIQUE.copy()
    shifted[:3, 3] += 2 * OBLIQUE[:3, 0]
    series(desk, noise(desk, 4, 5, 6), prefix="a", AcquisitionNumber=1)
    series(desk, noise(desk, 4, 5, 6), prefix="b", affine=shifted, AcquisitionNumber=2)
    assert "1 mm aside" in desk.refusal("inspect", "s")


def test_the_phases_of_a_gated_spect_are_no_slices(desk):
    values = noise(desk, 6, 5, 6)
    spect = placed(0) | {"Modality": "NM", "NumberOfFrames": 6, "SpacingBetweenSlices": 3}
    assert_read_as(desk, save(desk, "s.dcm", values, NumberOfSlices=6, **spect), values, OBLIQUE)
    assert "not one volume" in desk.refusal("inspect", save(desk, "s.dcm", values, NumberOfSlices=3, **spect))


def test_an_empty_folder_in_place_of_a_series_is_named(desk, copier):
    (desk / "all/a").mkdir(parents=True)
    series(desk, noise(desk, 3, 5, 6), folder="all/a/ct")
    (desk / "all/b/ct").mkdir(parents=True)
    assert "all/b/ct: the folder is empty" in desk.refusal("inspect", "all/b/ct")
    assert "not one volume" in desk.refusal("inspect", "all/b")
    for words in (["all/*/ct"], ["all", "--set", "data.input={case}/ct"]):
        done = desk.run("predict", copier(1), *words, "-o", "out", "--overwrite", status=2)
        assert "all/b/ct: the folder is empty" in done.stderr
