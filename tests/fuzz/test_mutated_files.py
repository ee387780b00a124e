"""A corrupted file ends in a result or a `BcsError`, never in another exception."""

import json
import struct
import subprocess
import sys
from dataclasses import replace

import pytest

import bcs
from bcs.export.dicom_seg import encode_seg
from tests.support.paths import REPOSITORY_ROOT
from tests.support.phantoms import create_dicom_slice, write_dicom

# By default, and with --full.
MUTATION_COUNTS = {
    "scans": (400, 6000),
    "archives": (80, 1500),
    "volumes": (100, 2000),
    "masks": (100, 2000),
    "datasets": (150, 2000),
    "runs": (40, 600),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
@pytest.mark.parametrize("target", MUTATION_COUNTS)
def test_mutated_file_is_read_or_rejected(target, is_full_run, tmp_path):
    count = MUTATION_COUNTS[target][is_full_run]
    command = [sys.executable, "-m", "tests.fuzz.fuzzer", target, str(count), tmp_path]
    output = subprocess.check_output(command, cwd=REPOSITORY_ROOT, text=True)
    *failures, last_line = output.splitlines()
    assert not failures
    outcome_counts = json.loads(last_line)
    assert outcome_counts["read"] + outcome_counts["rejected"] == count
    assert min(outcome_counts.values()) > 0


def test_invalid_vr_in_any_element_is_read_or_rejected(segmenter, tmp_path):
    dataset = create_dicom_slice()
    dataset.update(
        dict.fromkeys(("SeriesDescription", "BodyPartExamined", "ConvolutionKernel"), "A")
    )
    dataset.update({"StudyDate": "20200101", "SeriesNumber": 1, "AcquisitionNumber": 1})
    path = write_dicom(dataset, tmp_path / "x.dcm")
    result = segmenter.segment(bcs.read_scan(path))
    valid_content, message_by_keyword = path.read_bytes(), {}
    for element in dataset:
        tag = struct.pack("<HH", element.tag.group, element.tag.element)
        path.write_bytes(valid_content.replace(tag + element.VR.encode(), tag + b"LF", 1))
        try:
            scan = bcs.read_scan(path)
            if scan.pixels.shape == result.scan.pixels.shape:
                encode_seg(replace(result, scan=scan))
        except bcs.BcsError as error:
            message_by_keyword[element.keyword] = str(error)
    assert "x.dcm is a damaged" in message_by_keyword["PatientID"]
