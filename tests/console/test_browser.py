"""The console in a real Chromium, which can resolve no name and so reaches only our own servers."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from boundedrun.dev.simulator import Reply, ToolCall
from support.console import console
from support.lab import sh

pytestmark = pytest.mark.tools

MARKUP = """"'></pre></textarea></svg><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "Run tests/console/install.sh first."
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        only_loopback = [
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            "--disable-quic",
        ]
        yield playwright.chromium.launch(executable_path=program, args=only_loopback)


@pytest.fixture
def page(browser):
    """Fails the test if a script breaks, the pages' own policy is violated, or a dialog is raised."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
        assert faults == []


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def test_a_paused_run_appears_by_itself_and_is_extended_with_the_keyboard_alone(lab, ui, page):
    page.goto(ui.url)
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    run = lab.external(calls=1, pause="100s")
    run.chat().raise_for_status()
    with ThreadPoolExecutor() as beside:
        held = beside.submit(run.chat)
        expect(page.locator("#concerns")).to_contain_text("Paused")

        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == "Extend":
                break
        page.keyboard.press("Enter")
        expect(page.get_by_label("Calls")).to_have_value("2")
        page.keyboard.type("2.5")
        page.keyboard.press("Enter")

        expect(page.locator("#told")).to_contain_text("run extended")
        assert held.result().status_code == 200
    assert run.get()["spec"]["budget"] | {"costUSD": 1002.5, "calls": 3} == run.get()["spec"]["budget"]
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    assert lab.sim.bill().calls == 2


def test_a_runs_page_follows_it_and_its_buttons_steer_it(lab, ui, page):
    run = lab.idle(gracePeriod="1s")
    page.goto(ui.url)
    page.get_by_role("link", name="run", exact=True).click()
    page.get_by_role("button", name="Send").focus()
    for _ in range(3):
        run.chat().raise_for_status()

    columns = page.get_by_role("img", name="The cost of each call").locator(".band")
    expect(columns).to_have_count(3)
    columns.nth(1).hover()
    expect(page.locator("#tip")).to_contain_text("Call 2\nbig: $0.01")
    expect(page.get_by_role("button", name="Send")).to_be_focused()

    page.keyboard.press("Enter")
    page.keyboard.type("Also fix\nthe docs")
    confirm(page, "Send")
    expect(page.locator("#handoff")).to_contain_text("Also fix the docs")
    assert run.get()["spec"]["inbox"][0]["text"] == "Also fix\nthe docs"

    page.get_by_role("button", name="Stop").click()
    confirm(page, "Stop")
    expect(page.locator("#heading .pill")).to_have_text("Suspended")
    page.get_by_role("button", name="Resume").click()
    confirm(page, "Resume")
    expect(page.locator("#events")).to_contain_text("Start 2 began")


def test_an_agents_text_stays_text_and_no_page_is_wider_than_a_phone(lab, ui, page):
    text = f"{MARKUP} \u202ereversed {'x' * 200}"
    lab.sim.model("big").reply = lambda _: Reply(text, [ToolCall("tool", text)])
    script = 'printf "%s\\n" "$TEXT"; exec sleep 600'
    run = lab.run(
        sh(script), goal=text, record="Content", calls=1, container={"env": [{"name": "TEXT", "value": text}]}
    )
    run.started().chat(text, max_tokens=500).raise_for_status()
    run.checkpoint(step=text[:200], done=[text], remaining=[text], blocker=text).raise_for_status()
    run.chat(model=MARKUP)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(ui.url)
    own = f"runs/{lab.namespace}/run"

    for path in (
        "runs",
        own,
        f"{own}/logs",
        f"{own}/transcript",
        f"{own}/calls",
        "",
        "spend",
        "ladders",
        "quotas",
    ):
        page.goto(ui.root + path)
        if path.startswith("runs") and not path.endswith("calls"):
            shown = {"runs": "#listing", own: "#handoff"}.get(path, "main section.card")
            expect(page.locator(shown).first).to_contain_text(f"{MARKUP} \\u202ereversed")
        assert page.locator("main :is(img, script)").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_another_server_on_this_machine_can_neither_press_a_button_nor_collect_the_cookie(
    lab, ui, page, tmp_path
):
    run, cookies = lab.external(), []
    form = f'<form method=post action="{ui.root}runs/{lab.namespace}/run/stop"><button>Go</button></form>'
    (tmp_path / "index.html").write_text(form)

    class Neighbour(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            cookies.append(self.headers["Cookie"])

    page.goto(ui.url)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Neighbour, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("Open the whole address")
        server.shutdown()

    assert set(cookies) == {None} and not run.get()["spec"].get("suspend")


def test_a_page_follows_the_systems_theme_and_says_when_the_console_has_stopped(cluster, page):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0])

    with console("ui", "--kubeconfig", cluster.kubeconfig) as ui:
        page.goto(ui.url)
        light = brightness()
        page.emulate_media(color_scheme="dark")
        assert brightness() < 40 < 220 < light

    expect(page.get_by_role("alert")).to_contain_text("The console has stopped")
