import re

import httpx
import pytest

from remora.errors import RemoraError
from remora.service.app import create_app
from remora.service.settings import Settings
from support.forked import ForkedController
from support.street import request

TOKEN = "correct-horse-battery"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "token").write_text(f"{TOKEN}\n")
    flags = "--token-file", str(folder / "token"), "--log-level", "debug"
    with ForkedController(f"sqlite:///{folder / 'rem.db'}", *flags) as running:
        yield running


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.org"])
def test_an_address_that_is_not_loopback_needs_a_token(host):
    with pytest.raises(RemoraError, match="REMORA_TOKEN"):
        Settings("sqlite:///rem.db", host)
    assert TOKEN not in repr(Settings("sqlite:///rem.db", host, token=TOKEN))


@pytest.mark.parametrize("token", ["", "two words", "pässword"])
def test_a_token_that_no_header_could_carry_is_refused(token):
    with pytest.raises(RemoraError, match="one word"):
        Settings("sqlite:///rem.db", token=token)


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}"])
def test_every_route_but_health_needs_the_token(guarded, authorization):
    paths = create_app(Settings("sqlite:///never-opened.db")).openapi()["paths"]
    routes = [(method, re.sub(r"{\w+}", "x", path)) for path, methods in paths.items() for method in methods]
    others = ["/", "/docs", "/openapi.json", "/static-offline-docs/swagger-ui.css", "/ric/v1/health/ready/", "/nowhere"]
    for method, path in [*routes, *(("get", path) for path in others)]:
        status = guarded.http.request(method, path, headers={"Authorization": authorization}).status_code
        assert status == (200 if re.fullmatch("/ric/v1/health/(alive|ready)", path) else 401), path


def test_the_token_opens_the_controller_under_any_host_name(guarded):
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "controller:8080"}
    assert guarded.http.post("/decide", json=request("muting"), headers=headers).status_code == 200


def test_a_link_with_the_token_signs_a_browser_in_and_leaves_the_token_nowhere(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as browser:
        assert browser.get("/?token=wrong").status_code == 401
        assert browser.get(f"/ric/v1/config?token={TOKEN}").status_code == 401
        response = browser.get(f"/?token={TOKEN}")
        assert (response.status_code, response.headers["location"]) == (303, "/")
        assert {"HttpOnly", "SameSite=strict"} <= set(response.headers["set-cookie"].split("; "))
        assert browser.get("/ric/v1/config").status_code == 200
        neighbour = {"Origin": "http://127.0.0.1:1"}  # The same site, so a browser would send the cookie.
        assert browser.post("/decide", json=request("muting"), headers=neighbour).status_code == 403
        assert TOKEN not in f"{response.headers}{browser.get('/ric/v1/config').text}{guarded.log_path.read_text()}"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example.org:8080"},
        {"Host": "127.0.0.1.example.org"},
        {"Origin": "https://example.org"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_on_loopback_another_sites_page_can_neither_read_nor_post(controller, network, headers):
    stored = f"/decisions/{controller.decide(request('muting', network))['decision_id']}"
    for response in (
        controller.http.get(stored, headers=headers),
        controller.http.post("/decide", json=request("muting", network), headers=headers),
        controller.http.options("/decide", headers=headers | {"Access-Control-Request-Method": "POST"}),
    ):
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    "content_type", ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
)
def test_what_a_form_can_send_is_refused(controller, content_type):
    response = controller.http.post("/decide", json=request("muting"), headers={"Content-Type": content_type})
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "[::1]"])
def test_the_controllers_own_pages_may_call_it(controller, network, name):
    host = f"{name}:{controller.port}"
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert controller.http.post("/decide", json=request("muting", network), headers=headers).status_code == 200


def test_another_site_may_link_to_a_page_but_not_frame_it(controller):
    linked = controller.http.get("/docs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert (linked.status_code, linked.headers["x-frame-options"]) == (200, "DENY")
    framed = controller.http.get("/docs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"})
    assert framed.status_code == 403
