"""From replies to curves, gaps and errors."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_judge_dopamine._curves import read_mode
from prm_judge_dopamine._episode import Pair
from prm_judge_dopamine._replies import is_finished, parse_score
from tests.support import read_json, warning_codes

PROSE = "The robot seems to be 50% done."
FRAMES = [2, 4, 6, 8, 9]


@pytest.fixture
def judge_replies(judge_on_server, server):
    """Judges five samples, given each mode's percentages or replies."""

    def judge(mode, **replies):
        def answer(request):
            _, goal, before, _, _, after, _, _ = request.slots
            asked = "backward" if before == goal else "incremental" if before else "forward"
            reply = replies.get(asked, replies.get(mode))[FRAMES.index(after)]
            return f"<score>{reply:+.1f}%</score>" if isinstance(reply, int) else reply

        server.answer = answer
        run = judge_on_server(eval_mode=mode, frame_interval=2)
        [result] = run.results
        return run, result, read_json(result.case.output_dir(run.root) / "pred_vllm.json")

    return judge


@pytest.mark.parametrize(
    ("mode", "percentages", "curve"),
    [
        ("incremental", [50, 50, -20, 0, 150], [0.5, 0.75, 0.6, 0.6, 1]),
        ("incremental", [-20, 50, -100, 25, 0], [-0.2, 0.4, 0, 0.25, 0.25]),
        ("forward", [-10, 30, 20, 100, 400], [-0.1, 0.3, 0.2, 1, 1]),
        ("backward", [-250, -70, -25, 0, 10], [0, 0.3, 0.75, 1, 1.1]),
    ],
)
def test_each_mode_follows_its_formula(judge_replies, mode, percentages, curve):
    _, result, rows = judge_replies(mode, **{mode: percentages})
    assert result.trace.progress == pytest.approx(curve)
    assert [row["progress"] for row in rows] == pytest.approx(curve)
    assert [row["hop"] for row in rows] == [max(-1, min(1, p / 100)) for p in percentages]
    assert rows[0]["pred"] == f"<score>{percentages[0]:+.1f}%</score>"
    assert {"id", "task", "image"} <= rows[0].keys()


def test_fused_is_the_mean_and_keeps_each_mode(judge_replies):
    run, result, rows = judge_replies(
        "fused",
        incremental=[20, 25, 0, 50, 100],
        forward=[20, 30, 40, 70, 90],
        backward=[-80, -50, -30, -30, -20],
    )
    assert result.trace.progress == pytest.approx([0.2, 0.4, 0.5, 0.7, 0.9])
    assert result.trace.metadata["curves"] == {
        "incremental": pytest.approx([0.2, 0.4, 0.4, 0.7, 1]),
        "forward": pytest.approx([0.2, 0.3, 0.4, 0.7, 0.9]),
        "backward": pytest.approx([0.2, 0.5, 0.7, 0.7, 0.8]),
    }
    assert len({row["id"] for row in rows}) == 15
    assert "modes_disagree" not in warning_codes(run)


def test_fused_warns_when_the_modes_disagree(judge_replies):
    run, _, _ = judge_replies("fused", fused=[0] * 5)
    assert "modes_disagree" in warning_codes(run)


@pytest.mark.parametrize(("mode", "curve"), [("forward", [0.1] * 3), ("backward", [1.1] * 3)])
def test_prose_is_retried_kept_and_counted_as_a_gap(judge_replies, server, mode, curve):
    run, result, rows = judge_replies(mode, **{mode: [10, PROSE, 10, None, 10]})
    trace = result.trace
    assert (trace.progress, trace.frame_indices) == (pytest.approx(curve), [2, 6, 9])
    assert [(gap.frame_index, gap.timestamp) for gap in trace.gaps] == [(4, 0.4), (8, 0.8)]
    assert PROSE in trace.gaps[0].reason
    assert (rows[1]["pred"], rows[1]["hop"], rows[1]["progress"]) == (PROSE, None, None)
    assert len(server.requests) == 7
    usage = {"pairs": 5, "unreadable_replies": 2, "requests": 7, "prompt_tokens": 6300}
    assert run.summary["usage"] == usage
    assert "judge_gaps" in warning_codes(run)


def test_a_retry_that_reads_leaves_no_gap(judge_on_server, server):
    replies = iter([PROSE, "<score>+30%</score>"])
    server.answer = lambda request: next(replies)
    assert judge_on_server(frame_interval=9).results[0].trace.progress == [0.3]


def test_a_gap_in_one_mode_is_a_gap_in_the_mean(judge_replies):
    _, result, _ = judge_replies("fused", fused=[10] * 5, backward=[-90, -90, PROSE, -90, -90])
    assert result.trace.frame_indices == [2, 4, 8, 9]
    assert result.trace.metadata["curves"]["incremental"][2] == pytest.approx(1 - 0.9**4)


@pytest.mark.parametrize("mode", ["incremental", "fused"])
def test_prose_in_the_incremental_chain_fails_the_case(judge_replies, mode):
    _, result, rows = judge_replies(mode, fused=[10] * 5, incremental=[10, PROSE, 10, 10, 10])
    assert result.trace is None
    assert PROSE in result.error
    chain = [row["progress"] for row in rows if row["mode"] == "incremental"]
    assert chain == [0.1, None, None, None, None]


def test_more_gaps_than_points_fail_the_case(judge_replies):
    _, result, _ = judge_replies("backward", backward=[PROSE, PROSE, -10, PROSE, 0])
    assert "3 of 5 samples" in result.error
    assert PROSE in result.error


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("<score>+7.1%</score>", 0.071),
        ("<score>-33.3%</", -0.333),
        ("<score>0%</score>", 0),
        ("Sure.\n<score> \N{MINUS SIGN}25 % </score>\n", -0.25),
        ("<score>40</score>", 0.4),
        (" +15%\n", 0.15),
        ("", None),
        ("0", None),
        (PROSE, None),
        ("<score>+1", None),
        ("<score>nan%</score>", None),
        ("<score>12,5%</score>", None),
        ("<score>10-20%</score>", None),
        ("<score>+NN%</score> or <score>0%</score>", None),
        ("<score>+10%</score><score>-10%</score>", None),
    ],
)
def test_replies_are_read_strictly(reply, score):
    assert parse_score(reply) == score


@given(st.integers(-1000, 1000))
def test_stopping_early_never_changes_a_score(tenths):
    reply = f"<score>{tenths / 10:+.1f}%</score>"
    stopped = next(filter(is_finished, itertools.accumulate(reply)))
    assert stopped.endswith("%")
    assert parse_score(stopped) == pytest.approx(tenths / 1000)


@given(st.lists(st.integers(1, 99), min_size=1, max_size=20))
def test_true_hops_give_back_the_true_progress(percentages):
    truth = [percentage / 100 for percentage in percentages]
    hops = [(b - a) / (1 - a if b >= a else a) for a, b in itertools.pairwise([0, *truth])]
    pairs = [Pair("incremental", frame, ()) for frame in range(len(hops))]
    readings = read_mode(pairs, [f"<score>{100 * hop:+.8f}%</score>" for hop in hops])
    assert [reading.progress for reading in readings] == pytest.approx(truth, abs=1e-6)
