"""Writes NetCDF files for tests."""

import netCDF4
import numpy as np


def write_netcdf(path, coordinates, attributes=None, **variables):
    """`coordinates` gives each dimension's (positions, attributes). A variable spans the last of them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w") as file:
        for name, (positions, notes) in coordinates.items():
            file.createDimension(name, len(positions))
            coordinate = file.createVariable(name, np.asarray(positions).dtype, [name])
            coordinate[:] = positions
            coordinate.setncatts(notes)
        for name, values in variables.items():
            variable = file.createVariable(name, values.dtype, list(coordinates)[-values.ndim :])
            variable[:] = values
            variable.setncatts((attributes or {}).get(name, {}))
