"""Rebuild only a run's workbook, as PRM-as-a-Judge 1.5's script of this name did."""

import argparse
import shutil
import tempfile
from pathlib import Path

import prm_judge
from prm_judge.files import atomic_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--output-dir", type=Path)
    parser.add_argument("--success-threshold")
    parser.add_argument("--success-source")
    arguments = parser.parse_args()
    chosen = {name: getattr(arguments, name) for name in ("success_threshold", "success_source")}
    workbook = (arguments.output_dir or arguments.run) / "metrics.xlsx"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            prm_judge.report(
                arguments.run,
                plugins="report_tables",
                export=scratch,
                **{name: value for name, value in chosen.items() if value is not None},
            )
        except prm_judge.PrmJudgeError as error:
            parser.error(str(error))
        with atomic_path(workbook) as temporary:
            shutil.copyfile(Path(scratch, "metrics.xlsx"), temporary)
    print(workbook)


if __name__ == "__main__":
    main()
