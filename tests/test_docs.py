"""The demo and the manual's commands run and print what it shows. Its links and names are true."""

import functools
import re
import shlex
import sys
import textwrap
from urllib.parse import parse_qs

import pytest
from markdown_it import MarkdownIt

import prm_judge
from docs import generate
from prm_judge._app.context import Context
from prm_judge._cli.parser import Parser
from prm_judge.plugin import Command
from tests.manual import (
    GUIDES,
    PAGES,
    blocks,
    execute,
    follow,
    label_until_the_verdict,
    make_clone,
    serving_the_demo,
    true_stages,
)
from tests.support import REPOSITORY, read_json

REFERENCE = REPOSITORY / "docs" / "reference"


def name_of(page):
    return str(page.relative_to(REPOSITORY))


def squeezed(text):
    return " ".join(text.split())


@pytest.fixture
def clone(tmp_path):
    return make_clone(tmp_path)


@pytest.fixture
def readers_cache(tmp_path_factory, monkeypatch):
    """One for the demo and the guides, as a reader has. Encoding the videos is most of the work."""
    monkeypatch.setenv("PRMJUDGE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "readers_cache"))


@pytest.mark.slow
@pytest.mark.usefixtures("readers_cache")
def test_the_demo_ends_on_a_checked_winner_and_its_judge_is_right_without_labels(clone):
    said = execute([sys.executable, "examples/demo/run.py"], clone)
    run, truth = prm_judge.open_run(clone / "eval/results/demo"), true_stages()
    [verdict] = run.verdicts
    assert (verdict.leader, verdict.source, run.warnings) == ("steady", "corrected", ())
    assert [one.credit for one in verdict.policies] == pytest.approx([0.967, 0.483], abs=0.03)
    unlabelled = [result for result in run.results if result.outcome.label is None]
    right = [r for r in unlabelled if r.outcome.stage == truth[r.case.model, r.case.trial]]
    assert len(unlabelled) == 30 and len(right) >= 28

    assert "Rollouts that reach each stage" in said and "Partial credit, in percent" in said
    assert f"The verdict: {verdict.sentence}" in said
    place = parse_qs(said.partition("report.html#")[2].split()[0])
    [shown] = [result for result in right if [result.key] == place["case"]]
    assert shown.outcome.success is False and 0 < float(place["t"][0]) < 7
    assert "prmjudge serve examples/demo/steady examples/demo/clumsy" in said.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.usefixtures("readers_cache")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "bash")], ids=name_of)
def test_commands_run_and_print_what_the_page_shows(page, clone, monkeypatch):
    if "make install" not in page.read_text():  # `make demo` installs no PRM
        monkeypatch.setenv("PRMJUDGE_PLUGINS", "no:prm_dopamine,no:prm_robometer,no:prm_vlm")
    said = squeezed(follow(page, clone))
    shown = [line for block in blocks(page, "text") for line in block.splitlines()]
    patterns = [re.escape(squeezed(line)) for line in shown]
    if "--prm fitted" in page.read_text():  # its 8-bit encoder rounds differently on each CPU
        patterns = [re.sub(r"\d+", r"\\d+", pattern) for pattern in patterns]
    assert [pattern for pattern in patterns if not re.search(pattern, said)] == [], said


@pytest.mark.parametrize("guide", sorted(GUIDES.glob("*.md")), ids=name_of)
def test_a_guide_has_commands_that_run_their_output_and_a_picture(guide):
    assert blocks(guide, "bash") and blocks(guide, "text") and "](../images/" in guide.read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=name_of)
def test_commands_that_need_more_than_the_examples_have_real_flags(page):
    context = Context.of({})
    commands = {command.name: command for command in context.registry.all(Command)}
    script = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("--pixels-stride 3", "")
    for line in re.findall(r"prmjudge ([^\n']+)", script):
        name, *arguments = shlex.split(line, comments=True)
        command = commands[name]
        sections = [(name, command.options), *context.sections(command.uses)]
        assert Parser(name, "", sections).given(arguments)


@pytest.mark.slow
def test_the_first_guide_leads_to_a_verdict_before_all_is_labelled(browser, clone):
    with serving_the_demo(clone) as address, browser.new_page(bypass_csp=True) as page:
        page.goto(address)
        page.wait_for_selector("#begin")
        page.keyboard.press("Enter")
        page.wait_for_url("**/label")
        assert label_until_the_verdict(page, clone) < 60
        assert page.inner_text(".guide-sentence").startswith("steady leads clumsy in credit")


@pytest.mark.slow
def test_the_guide_to_plugins_quotes_the_example_and_its_metric_gets_an_interval(clone):
    guide = GUIDES / "plugin.md"
    judge, _, *quoted = blocks(guide, "python")
    assert judge in (REPOSITORY / "examples/plugin/pixel_judge.py").read_text()
    source = "".join(file.read_text() for file in (REPOSITORY / "examples/plugin").rglob("*.py"))
    for block in quoted:
        assert block in source or textwrap.indent(block, "    ") in source, block
    execute(["bash", "-c", blocks(guide, "bash")[-1]], clone)
    [summary] = map(read_json, clone.glob("eval/results/*/run_summary.json"))
    assert any(row["intervals"]["T50"] for row in summary["metrics"]["leaderboard"])
    assert summary["comparisons"] and summary["audit"]


@pytest.mark.slow
def test_the_notebook_runs(clone):
    [notebook] = blocks(REFERENCE / "python.md", "python")
    assert len(execute([sys.executable, "-c", notebook], clone).splitlines()) > 3


def test_the_generated_pages_are_up_to_date():
    for page, text in generate.pages().items():
        assert page.read_text() == text, "Run `python -m docs.generate`."


def test_every_flag_that_the_manual_names_exists():
    flags = set(re.findall(r"`(--[\w-]+)", (REFERENCE / "flags.md").read_text()))
    flags |= {flag.replace("--", "--no-") for flag in flags}
    others = {"--node-ip-address", "--find-links", "--no-index", "--model-path"}  # not ours
    named = {flag for page in PAGES for flag in re.findall(r"`(--[\w-]+)", page.read_text())}
    assert len(named) > 50 and named - flags - others == set()


@pytest.mark.parametrize("page", ["keys.md", "tables.md", "labels.md", "python.md"])
def test_every_key_and_field_that_the_reference_names_is_in_the_source(page):
    files = [file for top in ("core", "plugins") for file in (REPOSITORY / top).rglob("*.py")]
    words = set(re.findall(r"\w+", " ".join(f"{file} {file.read_text()}" for file in files)))
    named = set(re.findall(r"`([a-z]+(?:_[a-z]+)+)`", (REFERENCE / page).read_text()))
    # The source puts some together, from a name and a side or an end.
    assert named and [n for n in named if not {n, re.sub(r"_(a|b|low|high)$", "", n)} & words] == []


@functools.cache
def links_and_anchors(page):
    """Anchors are made from headings as GitHub makes them."""
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    parts = [part for token in tokens for part in token.children or ()]
    links = [link for part in parts if (link := part.attrGet("href") or part.attrGet("src"))]
    headings = [tokens[n + 1].content for n, one in enumerate(tokens) if one.type == "heading_open"]
    return links, {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def targets_of(page):
    for link in links_and_anchors(page)[0]:
        if not link.startswith("https:"):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        link
        for link, target, anchor in targets_of(page)
        if not target.exists() or (anchor and anchor not in links_and_anchors(target)[1])
    ]
    assert broken == []


def test_every_page_and_picture_is_linked():
    linked = {target for page in PAGES for _, target, _ in targets_of(page)}
    files = [path for kind in ("md", "png") for path in REPOSITORY.glob(f"docs/**/*.{kind}")]
    assert [path for path in files if path not in linked] == []
