import io
import json
import re
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from pestscout.errors import PestscoutError
from pestscout.survey.station import open_station
from pestscout.survey.wording import MESSAGES, WORDS, translate
from pestscout.web.app import STATIC, create_app
from pestscout.web.guards import Access


@pytest.fixture(scope="module")
def station(tmp_path_factory, model_path):
    with open_station(tmp_path_factory.mktemp("api") / "survey.sqlite", model_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def client(station):
    with TestClient(create_app(station, Access(upload_megabytes=1)), base_url="http://localhost:8000") as opened:
        yield opened


def upload(client, photos, **form):
    files = [("files", (photo.name, photo.read_bytes())) for photo in photos]
    return [each["photo"] for each in client.post("/api/photos", files=files, data={"wait": True, **form}).json()]


def test_a_photo_gets_the_apis_answer_and_counts_once_under_any_name(client, model, drawings):
    photo = drawings(3)[1][0]
    (expected,), content = model.identify(photo), photo.read_bytes()
    (added,) = upload(client, [photo], site="once")
    assert (added["findings"][0]["best_guess"], added["findings"][0]["confidence"]) == (
        expected.best_guess,
        expected.confidence,
    )
    assert client.post("/api/identify", files={"file": content}).json()[0]["confidence"] == expected.confidence
    (again,) = client.post("/api/photos", files={"files": ("../../x.jpg", content)}, data={"site": "twice"}).json()
    assert (again["duplicate"], again["photo"]["id"], again["photo"]["site"]) == (True, added["id"], "once")
    assert client.get(f"/api/photos/{added['id']}/original").content == content


def test_broken_files_are_unreadable_and_say_why_in_chinese(client, drawings):
    half = drawings(3)[1][1].read_bytes()[:900]
    files = [("files", ("a\r\n.html", b"<script>")), ("files", ("half.jpg", half))]
    added = client.post("/api/photos", files=files, data={"wait": True}, headers={"Accept-Language": "zh-CN"}).json()
    assert [(each["photo"]["state"], "损坏" in each["photo"]["message"]) for each in added] == [
        ("unreadable", True)
    ] * 2
    original = client.get(f"/api/photos/{added[0]['photo']['id']}/original")
    assert original.headers["content-disposition"].startswith("attachment")
    assert client.get(f"/api/photos/{added[0]['photo']['id']}/picture").status_code == 400


def test_strangers_group_and_retraining_learns_them_and_can_be_taken_back(client, drawings, until):
    photos = {place: upload(client, drawings(place)[1], site="strangers") for place in (13, 14)}
    ids = {place: [photo["findings"][0]["id"] for photo in own] for place, own in photos.items()}
    client.patch("/api/findings", json=[{"id": each, "decision": "unknown"} for own in ids.values() for each in own])
    groups = [{member["id"] for member in group} for group in client.get("/api/unknowns").json()["groups"]]
    assert all(set(own) in groups for own in ids.values())
    client.patch("/api/findings", json=[{"id": each, "species": "newcomer"} for each in ids[13]])
    nearest = client.get(f"/api/findings/{ids[13][0]}/examples").json()
    assert [each["finding"]["species"] for each in nearest] == ["newcomer"] * 4

    job = client.post("/api/retrain").json()["id"]
    outcome = until(lambda: client.get(f"/api/jobs/{job}").json()["outcome"])
    keys = "learned", "tested", "accuracy_before", "accuracy_after", "put_in_use"
    assert [outcome[key] for key in keys] == [5, 1, 0, 1, True]
    assert client.post("/api/photos/rerun").json()["queued"] >= 12
    until(lambda: not client.get("/api/status").json()["queued"])
    standings = [client.get(f"/api/findings/{each}").json()["standing"] for own in ids.values() for each in own]
    assert standings == ["confirmed"] * 6 + ["unknown"] * 6
    archive = zipfile.ZipFile(io.BytesIO(client.get("/api/export/coco?species=newcomer").content))
    assert len(json.loads(archive.read("annotations.json"))["annotations"]) == 6

    assert [model["in_use"] for model in client.post("/api/models/1/use").json()] == [False, True]
    assert next(each for each in client.get("/api/species").json() if each["name"] == "newcomer")["basis"] is None


def test_retraining_keeps_what_was_taught_but_not_what_was_taken_back(client, station, drawings, until):
    def photo_counts(path, **request):
        job = client.post(path, **request).json()["id"]
        outcome = until(lambda: client.get(f"/api/jobs/{job}").json()["outcome"])
        return {each.species.name: each.photos for each in station.shelf.load(outcome["model_id"]).species}

    def teach(name, photos=(), **form):
        files = [("files", photo.read_bytes()) for photo in photos]
        return photo_counts("/api/species", data={"name": name, **form}, files=files)

    known, (wrong, right, *_) = drawings(5)[0], drawings(15)[1]
    client.post("/api/models/1/use")
    mistaught = teach(known, [wrong])
    client.post("/api/models/1/use")
    teach("pictured", [right])
    teach("described", description="A moth with green wings.")
    client.patch(f"/api/findings/{upload(client, drawings(6)[1][:1])[0]['findings'][0]['id']}", json={"species": "y"})
    counts = photo_counts("/api/retrain")
    assert [counts[name] for name in (known, "pictured", "described")] == [mistaught[known] - 1, 1, 0]


@pytest.mark.parametrize("fact", [{"chinese_name": "番茄潜叶蛾"}, {"scientific_name": "Tuta absoluta (Meyrick)"}])
def test_a_listed_species_is_not_taught_again_under_another_name(client, fact):
    listed = {"name": "leafminer", "chinese_name": "番茄潜叶蛾", "scientific_name": "Tuta absoluta"}
    client.patch("/api/species", json=listed)
    answer = client.post("/api/species", data={"name": "pinworm", "traits": "wings colour green", **fact})
    assert "lists this species as 'leafminer'" in answer.json()["detail"]


def test_two_tabs_deciding_at_once_have_one_winner(client, drawings):
    (finding,) = upload(client, drawings(4)[1][:1])[0]["findings"]

    def rename(name):
        return client.patch(f"/api/findings/{finding['id']}", json={"revision": finding["revision"], "species": name})

    with ThreadPoolExecutor(4) as pool:
        answers = dict(zip("abcd", pool.map(rename, "abcd"), strict=True))
    assert sorted(answer.status_code for answer in answers.values()) == [200, 409, 409, 409]
    assert answers[client.get(f"/api/findings/{finding['id']}").json()["species"]].is_success


def test_a_photo_that_comes_while_another_is_checked_does_not_wait_for_it(client, station, drawings, monkeypatch):
    examine, started, released, checked = station.checker._examine, threading.Event(), threading.Event(), []

    def held_up(model, photo):
        if not started.is_set():
            started.set()
            released.wait(60)
        checked.append(photo["id"])
        return examine(model, photo)

    monkeypatch.setattr(station.checker, "_examine", held_up)
    (first,) = upload(client, drawings(7)[1][:1], wait=False)
    assert started.wait(60)
    (second,) = upload(client, drawings(7)[1][1:2])
    released.set()
    station.wait_for([first["id"]])
    assert checked == [second["id"], first["id"]]


def test_a_survey_is_served_by_one_process_at_a_time(station):
    with pytest.raises(PestscoutError, match="being served already"), open_station(station.survey.path):
        pass


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example:8000"}, 400),
        ({"Host": "other.example@localhost"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers, status):
    assert client.get("/api/status", headers=headers).status_code == status
    assert client.post("/api/species/preview", json={}, headers=headers).status_code == status


def test_a_token_guards_everything_and_becomes_a_cookie(station):
    client = TestClient(create_app(station, Access(token="right")), base_url="http://localhost")
    for path in ("/", "/openapi.json", "/static/app.js", "/api/photos?token=错", "/api/status?token="):
        assert client.get(path).status_code == 401
    assert client.get("/api/status", headers={"Authorization": "Bearer right"}).is_success
    assert client.get("/?token=right").url == "http://localhost/"
    assert client.get("/api/status").is_success


def test_uploads_are_limited_with_or_without_a_stated_length(client):
    before = client.get("/api/status").json()["photos"]
    request = client.build_request("POST", "/api/photos", files={"files": ("a.jpg", bytes(1_100_000))})
    chunked = {"content": iter([request.read()]), "headers": {"Content-Type": request.headers["Content-Type"]}}
    assert [client.send(request).status_code, client.post("/api/photos", **chunked).status_code] == [413, 413]
    assert client.get("/api/status").json()["photos"] == before


@pytest.mark.parametrize("path", ["/static/%2e%2e/app.py", "/static/..%2fapp.py", "/docs", "/redoc", "/api/photos/999"])
def test_nothing_else_is_served(client, path):
    answer = client.get(path)
    assert answer.status_code == 404
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", f"/api/photos/{10**30}", {}),
        ("GET", "/api/report?site=' OR 1=1 --", {}),
        ("GET", "/api/report?since=2026-07-01&until=2026-06-01", {}),
        ("POST", "/api/visits", {"json": {"site": "x", "trap_days": 0}}),
        ("POST", "/api/visits", {"content": b'{"plants": NaN}', "headers": {"Content-Type": "application/json"}}),
        ("POST", "/api/visits/sheet", {"files": {"file": ("a.csv", b"site,date\nx,soon")}}),
        ("POST", "/api/visits/sheet", {"files": {"file": ("a.xlsx", b"junk")}}),
        ("PATCH", "/api/species", {"json": {"name": " "}}),
        ("POST", "/api/species", {"data": {"name": "bare"}}),
        ("POST", "/api/species", {"data": {"name": "x", "traits": __file__}}),
        ("POST", "/api/undo?action=999", {}),
    ],
)
def test_bad_input_is_refused_in_both_languages(client, method, path, body):
    client.headers["Accept-Language"] = "zh"
    chinese = client.request(method, path, **body)
    del client.headers["Accept-Language"]
    assert 400 <= chinese.status_code < 500
    assert re.search("[一-龥]", chinese.json()["detail"])
    assert client.request(method, path, **body).json()["detail"].isascii()


def test_the_api_describes_itself(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {"/api/photos", "/api/findings", "/api/species", "/api/retrain", "/api/export/{format}"} <= paths.keys()
    assert "multipart/form-data" in paths["/api/photos"]["post"]["requestBody"]["content"]
    assert paths["/api/photos"]["post"]["responses"].keys() == {"200", "4XX"}


def test_every_word_is_there_in_both_languages():
    own = json.loads((STATIC / "words.json").read_bytes())
    assert not own.keys() & WORDS.keys()
    for english, chinese in [*own.values(), *WORDS.values()]:
        assert set(re.findall(r"\{(\w+)", english)) == set(re.findall(r"\{(\w+)", chinese))
    scripts = "".join(file.read_text(encoding="utf-8") for file in STATIC.rglob("*.js"))
    assert set(re.findall(r'\bt\("([^"]+)"', scripts)) <= own.keys() | WORDS.keys()
    for english, chinese in MESSAGES.values():
        values = dict.fromkeys(re.findall(r"\{(\w+)\}", english), "7")
        assert translate(english.format(**values), "zh") == chinese.format(**values)
