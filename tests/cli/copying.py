"""Shows what the program reads from a file, voxel by voxel, through a model that copies its input."""

import numpy as np


def assert_read_as(desk, copier, name, values, *options):
    """`values` are (t,) c, z, y, x."""
    command = ["predict", copier(values.shape[-4]), name, "-o", "read", "--format", "hdf5", "--overwrite"]
    output = desk.json(*command, *options)["files"][0]["output"]
    np.testing.assert_array_equal(desk.read(output, "predictions"), values.astype("f4"), strict=True)
