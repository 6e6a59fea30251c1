"""`prmjudge serve`, asked over HTTP."""

import hashlib
import http.client
import shutil
import socket

import pytest

from prm_judge.files import append_jsonl
from tests.report.helpers import RICH_PLUGIN, make_run, serving
from tests.support import AWKWARD_VIDEOS, prmjudge


def ask(origin, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", int(origin.rpartition(":")[2]))
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def media_path(file):
    return "/media/" + hashlib.sha256(bytes(file.resolve())).hexdigest()[:32]


def test_the_page_and_byte_ranges_of_its_videos(study, study_origin):
    for path in ("/", "/report.html"):
        page = ask(study_origin, path)
        assert (page.status, page.headers["Cache-Control"]) == (200, "no-store")
        assert b'href="label"' in page.body
        assert b'href="vote"' not in page.body
    assert 'href="label"' not in (study.report_dir / "report.html").read_text()
    assert ask(study_origin, "/report.html", "POST").status == 405

    video = study.root.parent / "long.mp4"
    path, whole = media_path(video), video.read_bytes()
    assert ask(study_origin, path).body == whole
    head = ask(study_origin, path, "HEAD")
    assert (head.body, head.headers["Content-Length"]) == (b"", str(len(whole)))
    assert head.headers["Content-Type"] == "video/mp4"
    parts = {"10-19": whole[10:20], "100-": whole[100:], "-7": whole[-7:], "5-99999999": whole[5:]}
    for span, expected in parts.items():
        part = ask(study_origin, path, Range=f"bytes={span}")
        assert (part.status, part.body) == (206, expected)
    for span in (f"{len(whole)}-", "0-1,5-6", "a-b", "-", "9-2"):
        refused = ask(study_origin, path, Range=f"bytes={span}")
        assert (refused.status, refused.headers["Content-Range"]) == (416, f"bytes */{len(whole)}")


def test_nothing_else_is_served(study, study_origin):
    unlisted = media_path(study.root / "run_params.json")
    for path in ("/run_params.json", "/media/../run_params.json", "/media/", "/vote", unlisted):
        assert ask(study_origin, path).status == 404, path


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9999", 200),
        ("LOCALHOST", 200),
        ("127.0.0.1:1", 200),
        ("[::1]:8080", 200),
        ("[::1]", 200),
        ("other.example", 400),
        ("localhost.other.example:8000", 400),
        ("127.0.0.1.other.example", 400),
        ("192.0.2.7:8000", 400),
        ("", 400),
    ],
)
def test_the_host_must_be_this_machine_on_any_port(study_origin, host, status):
    for path in ("/report.html", "/label"):
        assert ask(study_origin, path, Host=host).status == status


@pytest.mark.slow
def test_listening_beyond_loopback_warns_and_accepts_addresses_and_given_names(study):
    with serving(
        study.root, "--host", "0.0.0.0", "--allow-host", "Lab.example", "--vote"
    ) as server:
        hosts = ("192.0.2.7:8000", "lab.example:80", "other.example")
        assert [ask(server.origin, "/", Host=host).status for host in hosts] == [200, 200, 400]
    assert "beyond loopback" in server.errors
    assert f"Vote: {server.origin}/vote" in server.addresses


@pytest.mark.slow
def test_only_real_media_is_served_and_new_labels_show(tmp_path):
    for name in ("notes.txt", "renamed.mp4"):
        (tmp_path / name).write_text("private\n" * 500)
    for name in ("removed.mp4", "replaced.mp4"):
        shutil.copyfile(AWKWARD_VIDEOS / "plain.mp4", tmp_path / name)
    names = sorted(path.name for path in tmp_path.iterdir())
    run = make_run(tmp_path, [{"case_id": n, "video": n, "progress": [0, 0.4]} for n in names])
    shutil.rmtree(run.report_dir)
    with serving(run.root, "--plugins", RICH_PLUGIN) as server:
        assert ask(server.origin, media_path(tmp_path / "removed.mp4")).status == 200
        (tmp_path / "removed.mp4").unlink()
        shutil.copyfile(tmp_path / "notes.txt", tmp_path / "replaced.mp4")
        for name in names:
            response = ask(server.origin, media_path(tmp_path / name))
            assert (response.status, b"private" in response.body) == (404, False)

        page = ask(server.origin, "/").body
        assert b"Joules spent." in page
        assert b'"label":[null,null,null,null]' in page
        names = {"benchmark": "manifest", "model": "default", "task_name": "stack"}
        label = {"case_id": "notes.txt", "label": "success", "drawn": "chosen"}
        append_jsonl(run.root / "labels.jsonl", names | label)
        assert b'"label":["success",null,null,null]' in ask(server.origin, "/").body


@pytest.mark.slow
def test_a_busy_port_or_a_wrong_folder_is_one_message(study, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = prmjudge("serve", "--run-root", study.root, "--port", port, status=2)
    assert "Address already in use" in done.stderr
    assert "another --port" in done.stderr
    done = prmjudge("serve", "--run-root", tmp_path, "--port", 0, status=2)
    assert "not a run folder" in done.stderr
