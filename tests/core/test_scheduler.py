"""The scheduler's promises, for any mix of faulty cases and faulty workers."""

import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prm_judge._runner import scheduler
from prm_judge._runner.messages import Ready
from prm_judge._runner.predict import Prediction, Task
from prm_judge.schema import EvalCase, ProgressTrace
from prm_judge.workers import Slot, WorkerPool


class InstantWorker:
    def __init__(self, kind, capacity, on_message, on_exit):
        self.kind, self.on_message, self.on_exit = kind, on_message, on_exit
        if kind != "never placed":
            on_message(pickle.dumps(Ready(capacity)))

    def send(self, message):
        if isinstance(task := pickle.loads(message), Task):
            if self.kind == "dies":
                return self.on_exit("signal: Segmentation fault")
            fails = self.kind == "fails" or task.case.task == "bad"
            outcome = Prediction(error="fault") if fails else Prediction(ProgressTrace("", [0]))
            self.on_message(pickle.dumps(outcome))
        return None

    def stop(self):
        pass


class Pool(WorkerPool):
    def __init__(self, kinds, capacity):
        self.kinds, self.capacity = kinds, capacity

    def slots(self, *, uses_gpu):
        return [Slot(index) for index in range(len(self.kinds))]

    def start(self, slot, on_message, on_exit):
        return InstantWorker(self.kinds[slot.index], self.capacity, on_message, on_exit)


def failed(kinds, cases, capacity=1):
    """The numbers of the cases that failed. Each case must get exactly one outcome."""
    pool = Pool(kinds, capacity)
    crew = scheduler.Scheduler(pool, pool.slots(uses_gpu=True), lambda _: None, None)
    crew.submit([Task(EvalCase(str(n), kind), Path()) for n, kind in enumerate(cases)])
    outcomes = [(int(task.case.case_id), outcome) for task, outcome in crew.predictions(20)]
    assert sorted(number for number, _ in outcomes) == list(range(len(cases)))
    return {number for number, outcome in outcomes if outcome.error}


def crews(*kinds):
    return st.lists(st.sampled_from(kinds), min_size=1, max_size=5)


CASES = st.lists(st.sampled_from(["good", "good", "bad"]), min_size=1, max_size=40)


@settings(max_examples=300)
@given(crews("works", "fails", "dies"), CASES, st.integers(1, 5))
def test_every_case_gets_one_outcome_and_a_bad_one_no_score(kinds, cases, capacity):
    assert failed(kinds, cases, capacity) >= {n for n, kind in enumerate(cases) if kind == "bad"}


@settings(max_examples=300)
@given(crews("works", "fails").filter(lambda k: "works" in k), CASES, st.integers(1, 5))
def test_one_working_worker_is_enough_for_every_good_case(kinds, cases, capacity):
    # Three bad cases could make the working worker look no better than a faulty one.
    cases = [kind if cases[:n].count("bad") < 2 else "good" for n, kind in enumerate(cases)]
    assert failed(kinds, cases, capacity) == {n for n, kind in enumerate(cases) if kind == "bad"}


@pytest.mark.slow
def test_a_worker_that_is_never_placed_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(scheduler, "_LOAD_PATIENCE_S", 0.1)
    assert failed(["works", "never placed"], ["bad"] * 7 + ["good"]) == set(range(7))
