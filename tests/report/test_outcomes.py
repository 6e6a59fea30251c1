"""The page shows each rollout's outcome, not the judge's opinion of a labelled one."""

import pytest
from playwright.sync_api import expect

import prm_judge
from tests.report.helpers import file_url
from tests.support import outside_data


@pytest.mark.parametrize("prm", ["recorded", "none"])
def test_the_labels_fill_the_heat_map_the_mix_and_the_explorer(prm, report, tmp_path):
    manifest = outside_data("data/metaworld/embedding_curves.jsonl")
    run = prm_judge.run(manifest, prm=prm, success_threshold=0.95, run_root=tmp_path)
    page = report.open(file_url(run))
    expect(report.mark("heat-map", "replay on basketball", "1/20, by the labels")).to_be_attached()
    expect(report.mark("mix-by-policy", "replay", "Succeeded: 9 of 100")).to_be_attached()
    for outcome, cases in (("success", 9), ("failure", 91), ("undecided", 0)):
        report.follow(f"#view=explorer&policy=replay&outcome={outcome}")
        expect(page.locator("#case-count")).to_have_text(f"{cases} rollouts")
    if prm == "recorded":
        report.follow("#view=tasks&metric=SR")
        expect(
            report.mark("heat-map", "replay on basketball", "17/20, by the judge")
        ).to_be_attached()
