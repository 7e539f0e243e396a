"""Who may ask the server for what."""

import http.client
import json
from dataclasses import asdict
from urllib.parse import urlsplit

import psutil
import pytest
from reviewing import confirming, segments_of

from isogloss.processing.audio import Clip

SOUND = "sound?recording=story.eaf&start=1.5&end=2"


def ask(address, path, body=None, **headers):
    """The path is sent as it is written, after the address's own unless it begins with a slash."""
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.hostname, parts.port)
    target = path if path.startswith("/") else parts.path + path
    connection.request("GET" if body is None else "POST", target, body and json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def test_a_stretch_is_served_as_its_own_samples(address, story):
    status, sound, _ = ask(address, SOUND)
    assert status == 200
    assert Clip(sound).load() == pytest.approx(Clip(str(story.with_suffix(".wav")), 1.5, 2).load(), abs=1e-4)


def test_the_page_may_load_nothing_from_elsewhere(address):
    assert ask(address, "")[2]["Content-Security-Policy"].startswith("default-src 'self';")


def test_requests_without_the_token_or_from_elsewhere_are_refused(address, workspace, story):
    before, port = story.read_bytes(), urlsplit(address).port
    edit = {"edits": [asdict(confirming(segments_of(workspace)[1], "oka bon"))]}
    for path, body in [("", None), ("main.js", None), (SOUND, None), ("sync", edit), ("learn", edit)]:
        assert ask(address, f"/{path}", body)[0] == 403
        assert ask(address, f"/%C3%A9wrong/{path}", body)[0] == 403
        assert ask(address, path, body, Host=f"rebound.example:{port}")[0] == 403
        for origin in ("https://other.example", f"http://127.0.0.1:{port + 1}", "null"):
            assert ask(address, path, body, Origin=origin)[0] == 403
    assert story.read_bytes() == before
    assert ask(address, "sync", edit, Origin=f"http://127.0.0.1:{port}")[0] == 200
    assert story.read_bytes() != before


def test_no_path_leads_outside_the_folder(address, story, tmp_path):
    (outside := tmp_path / "private.eaf").write_bytes(story.read_bytes())
    for name in ("../private.eaf", outside, "story.wav", ".isogloss-review/lock"):
        assert ask(address, f"download?recording={name}&format=txt")[0] == 404
        assert ask(address, f"sound?recording={name}&start=0&end=1")[0] == 404
        assert "file" not in json.loads(ask(address, "sync", {"recording": str(name)})[1])
    for path in ("../server.py", "..%2Fserver.py", "story.eaf"):
        assert ask(address, path)[0] == 404


@pytest.mark.parametrize("times", ["start=2&end=1", "start=nan&end=1", "start=0&end=99999", "start=900&end=901"])
def test_impossible_times_get_a_message(address, times):
    assert ask(address, f"sound?recording=story.eaf&{times}")[0] == 400


def test_it_listens_on_the_loopback_address_alone(address):
    ours = [one for one in psutil.Process().net_connections() if one.laddr.port == urlsplit(address).port]
    assert [one.laddr.ip for one in ours] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "There is no folder"),
        (["."], "nothing to review"),
        ([".", "--model=a", "--encoder=b"], "only one"),
    ],
)
def test_mistakes_on_the_command_line(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = run("review", *arguments)
    assert result.status == 1
    assert message in result.err
