"""Where the prompt comes from."""

import hashlib

import attrs
import pytest

import prm_judge
from prm_judge_dopamine import _prompt
from tests.support import warning_codes

SLOTS = "<image>" * 8


@pytest.fixture(autouse=True)
def authors(server, monkeypatch):
    """A file of our own stands in for the authors'."""
    template = f"\nAuthors — {{task}}{SLOTS}\n".encode()
    file = b'PROMPT = """' + template + b'"""\nraise SystemExit\n'
    server.pages["/inference.py"] = 200, file
    stand_in = attrs.evolve(
        _prompt.AUTHORS,
        url=f"{server.url}/inference.py",
        sha256=hashlib.sha256(file).hexdigest(),
        start=12,
        end=12 + len(template),
    )
    monkeypatch.setattr(_prompt, "AUTHORS", stand_in)


@pytest.mark.slow
def test_the_flag_then_the_checkpoint_then_the_authors(tmp_path, server, judge_on_server):
    def used(choice):
        run = judge_on_server(prm_path=str(tmp_path), dopamine_prompt=choice, frame_interval=9)
        source = run.params["judge"]["fingerprint"]["prompt_source"]
        assert ("builtin_prompt" in warning_codes(run)) == (source == "builtin")
        return source, server.requests[-1].text.replace("[image]", "")

    assert used(None) == ("authors", "\nAuthors — stack the cups\n")
    (tmp_path / "prompt.txt").write_text(f"Checkpoint {{task}}{SLOTS}")
    (tmp_path / "mine.txt").write_bytes(f"\ufeffMine\r\n{{task}}{SLOTS}".encode())
    assert used(None) == ("checkpoint", "Checkpoint stack the cups")
    assert used(str(tmp_path / "mine.txt")) == ("file", "Mine\nstack the cups")
    assert used("authors")[0] == "authors"
    assert used("builtin")[0] == "builtin"
    assert server.paths.count("/inference.py") == 1


@pytest.mark.parametrize("page", [(404, b""), (200, b"changed")])
def test_no_silent_fallback_when_the_authors_prompt_is_lost(server, judge_on_server, page):
    server.pages["/inference.py"] = page
    with pytest.raises(prm_judge.PrmJudgeError, match="--dopamine-prompt builtin"):
        judge_on_server(dopamine_prompt=None)
    assert not server.requests


@pytest.mark.parametrize(
    ("template", "message"), [("{task}<image>", "has 1 <image> slots"), (SLOTS, "has no {task}")]
)
def test_a_bad_template_stops_even_a_dry_run(tmp_path, manifest, template, message):
    (file := tmp_path / "mine.txt").write_text(template)
    with pytest.raises(prm_judge.PrmJudgeError, match=message):
        prm_judge.check(manifest(), dopamine_prompt=str(file), run_root=tmp_path / "run")
