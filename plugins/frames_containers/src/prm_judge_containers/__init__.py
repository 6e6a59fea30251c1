"""Frames inside HDF5, TFRecord and Parquet files.

Readers of datasets may import its modules `hdf5` and `tfrecord`.
"""

from prm_judge.frames import HDF5_SUFFIXES
from prm_judge.plugin import Container, hookimpl
from prm_judge_containers._readers import ParquetImages, RecordImages, open_hdf5


@hookimpl
def prmjudge_containers() -> list[Container]:
    return [
        Container("HDF5", lambda path: path.suffix.lower() in HDF5_SUFFIXES, open_hdf5),
        Container("TFRecord", lambda path: ".tfrecord" in path.name, RecordImages),
        Container("Parquet", lambda path: path.suffix.lower() == ".parquet", ParquetImages),
    ]
