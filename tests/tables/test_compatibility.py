"""Against the workbook that PRM-as-a-Judge 1.5 wrote."""

import shutil

import openpyxl
import pytest

import prm_judge
from tests.support import outside_data
from tests.tables.reading import ELEVEN, csv_rows, sheet_rows, workbook


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("legacy") / "run"
    shutil.copytree(outside_data("data/rollouts/run_1.5"), root, copy_function=shutil.copyfile)
    root.chmod(0o755)
    return prm_judge.report(root, plugins=["no:report_html"])


def colour_scales(sheet):
    return [
        (str(area.sqref), [c.rgb[2:] for c in scale.color], [v.val for v in scale.cfvo])
        for area in sheet.conditional_formatting
        for scale in (rule.colorScale for rule in area.rules)
    ]


def test_the_four_sheets_keep_every_cell_but_the_undefined_ones(run):
    theirs = openpyxl.load_workbook(outside_data("data/rollouts/run_1.5/metrics.xlsx"))
    ours = workbook(run)
    assert ours.sheetnames[:4] == theirs.sheetnames
    for old in theirs:
        new = ours[old.title]
        assert (new.freeze_panes, new.max_row) == (old.freeze_panes, old.max_row)
        assert new.auto_filter.ref == new.dimensions
        assert colour_scales(new) == colour_scales(old)
        for cell in (cell for row in old.iter_rows() for cell in row):
            mine, column = new[cell.coordinate], old.cell(1, cell.column).value
            if mine.value is None and cell.value == 0:
                assert column in ("DRR", "FNS", "SQS")
            elif isinstance(cell.value, int | float):
                assert mine.value == pytest.approx(cell.value, abs=1e-9)
                assert mine.number_format == cell.number_format
                assert (mine.font.b, mine.font.u) == (cell.font.b, cell.font.u)
            else:
                assert mine.value == cell.value


def test_the_old_runs_own_files_are_left_alone(run):
    for name in ("metrics.xlsx", "report.md"):
        assert (run.root / name).read_bytes() == (
            outside_data(f"data/rollouts/run_1.5/{name}").read_bytes()
        )


def test_curve_metrics_has_the_old_columns_and_the_workbooks_values(run):
    rows = csv_rows(run.report_dir / "curve_metrics.csv")
    assert list(rows[0])[:20] == [
        *("case_id", "task_name", "task", "benchmark", "prm_backend", "policy_model", "label"),
        *("status", "num_points", *ELEVEN),
    ]
    for row, case in zip(rows, sheet_rows(workbook(run)["Cases"]), strict=True):
        assert (row["case_id"], row["policy_model"]) == (case["case_id"], case["model"])
        assert row["prm_backend"] == "recorded"
        values = [float(row[name]) if row[name] else None for name in ELEVEN]
        assert values == pytest.approx([case[name] for name in ELEVEN])
