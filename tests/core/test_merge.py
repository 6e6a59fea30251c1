import pytest

import prm_judge
from tests.support import CORE_ONLY, prmjudge, read_jsonl, warning_codes, write_jsonl


@pytest.fixture
def shards(job):
    job.write(7)
    roots = [job.folder / f"shard{index}" for index in range(3)]
    for index, root in enumerate(roots):
        job.run("--shard-index", index, "--num-shards", 3, "--run-root", root)
    return roots


@pytest.mark.slow
def test_merged_shards_equal_the_whole_run(job, shards):
    assert [row[0] for row in job.results(shards[1])] == ["c1", "c4"]
    for root in shards[:2]:
        write_jsonl(root / "labels.jsonl", [{"case_id": root.name}])
    merged = job.folder / "merged"
    prmjudge("merge", *reversed(shards), "--run-root", merged, "--plugins", CORE_ONLY)
    job.run()
    assert job.results(merged) == job.results()
    assert (merged / "manifest/default/stack/c4/reply.txt").read_text() == "t4"
    assert len(read_jsonl(merged / "labels.jsonl")) == 2
    job.forget()
    job.run("--no-cache", "--run-root", merged)
    assert job.judged() == []


@pytest.mark.slow
def test_merge_refuses_a_case_twice_or_two_judges_and_names_missing_shards(job, shards):
    target = job.folder / "merged"
    with pytest.raises(prm_judge.PrmJudgeError, match="count twice"):
        prm_judge.merge([shards[0], shards[0]], target)
    job.run("--gain", 0.5, "--case-filter", "c1")
    with pytest.raises(prm_judge.PrmJudgeError, match=r"--gain was 1\.0 and is now 0\.5"):
        prm_judge.merge([shards[0], job.root], target)
    with pytest.raises(prm_judge.PrmJudgeError, match="already holds a run"):
        prm_judge.merge(shards, shards[0])
    assert not target.exists()
    assert "missing_shards" in warning_codes(prm_judge.merge(shards[:2], target, plugins=CORE_ONLY))
