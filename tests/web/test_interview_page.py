"""The web interview in a real browser, with each knowledge base mounted under a prefix."""

import json
import os
import shutil
import socket
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount

import expert
from expert.web import asgi_app

pytestmark = pytest.mark.slow

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
TEXTS = {
    "markup": f"""
        title "{MARKUP}"
        attribute pick: one of "{MARKUP}", plain ask "{MARKUP}" help "{MARKUP}"
        attribute note: text
        attribute echo: text label "{MARKUP}"
        rule r "{MARKUP}": if pick is "{MARKUP}" and note is known then echo = note and advise "Say {{note}}"
        goal echo
    """,
    "forms": f"""
        attribute land: one of {", ".join(f"land_{number}" for number in range(30))}, côte_d_ivoire ask always
        attribute pain: hierarchy of head (eye, ear), body ask always
        attribute born: date ask always
        attribute weight: number 0..200 unit "kg" ask always
        attribute fit: yes/no
        if weight > 100 then not fit
        if pain is eye then fit
        goal fit
    """,
}
KBS = {name: expert.load(name) for name in ("car", "mycin", "chest", "wildcat", "tank")}
KBS |= {name: expert.loads(text) for name, text in TEXTS.items()}
OUT_OF_FUEL = {"symptom": "cranks", "warning_lights": [], "gauge": "empty"}


@pytest.fixture(scope="module")
def origin():
    app = Starlette(routes=[Mount(f"/{name}", asgi_app(kb)) for name, kb in KBS.items()])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())
        yield browser.new_page(reduced_motion="reduce", locale="en-GB")


@pytest.fixture
def start(page, origin):
    """Opens an interview. Afterwards, checks that the page was silent and kept to its own prefix."""
    addresses, complaints, prefixes = [], [], []
    listeners = {
        "request": lambda request: addresses.append(request.url),
        "pageerror": lambda error: complaints.append(error),
        "console": lambda line: "ERR_INTERNET_DISCONNECTED" in line.text or complaints.append(line.text),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_page(name):
        prefixes.append(f"{origin}/{name}/")
        page.goto(prefixes[-1])
        settle(page)
        return page

    yield open_page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.evaluate("sessionStorage.clear()")
    page.context.set_offline(False)
    page.emulate_media(media="null")
    page.set_viewport_size({"width": 1280, "height": 720})
    assert not complaints
    assert addresses
    assert [each for each in addresses if not each.startswith(tuple(prefixes))] == []


def settle(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click(force=True)
    settle(page)


def asked(page):
    return page.evaluate("document.forms[0]?.dataset.key")


def give(page, answer):
    if answer is None:
        return press(page, "I don’t know")
    if isinstance(answer, dict):
        (answer, sure), *rivals = answer.items()
        page.get_by_text("How sure are you?").click()
        page.get_by_label("How sure you are").fill(f"{sure * 100:.0f}")
        for rival, weight in rivals:
            page.get_by_label("It could also be").select_option(rival)
            page.get_by_label("How sure of the other").fill(f"{weight * 100:.0f}")
    if page.locator(".field").count():
        page.locator(".field > :first-child").fill(answer)
    else:
        for value in (answer or [""]) if isinstance(answer, list) else [answer]:
            page.locator(f"[name=choice][value='{value}']").click(force=True)
    return press(page, "Continue")


def complete(page, case):
    for key, answer in case.items():
        assert asked(page) == key
        give(page, answer)


def saved(page):
    with page.expect_download() as download:
        press(page, "Save")
    return download.value.path().read_text(encoding="utf-8")


def load(page, content):
    page.evaluate("document.getElementById('notices').replaceChildren()")
    page.locator("#file").set_input_files(
        {"name": "old.json", "mimeType": "application/json", "buffer": content}
    )
    return page.locator("#notices")


def assert_concludes(page, result):
    assert result.next is None
    expect(page.get_by_role("heading", name="Conclusions", exact=True)).to_be_focused()
    assert page.locator(".advice li").all_text_contents() == result.advice
    data = result.to_dict()
    for key, rows in data["conclusions"].items():
        goal = page.locator(f".goal[data-key='{key}']")
        names = [text.removesuffix("best").strip() for text in goal.locator(".name").all_text_contents()]
        figures = goal.locator(".figure").all_text_contents()
        if decision := data.get("decisions", {}).get(key):
            assert names == [each.replace("_", " ").capitalize() for each in decision["utilities"]]
            assert list(map(float, figures)) == pytest.approx(list(decision["utilities"].values()), abs=0.005)
        elif rows and "mean" in rows[0]:
            numbers = [float(each.replace(",", "")) for each in figures[0].split(" ± ")]
            assert numbers == pytest.approx([rows[0]["mean"], rows[0]["sd"]], abs=rows[0]["sd"] / 20)
        elif rows and "p" in rows[0]:
            assert [float(each.rstrip("%")) / 100 for each in figures] == pytest.approx(
                [result.probability(key, "yes")], abs=0.005
            )
        else:
            words = {True: "yes", False: "no"}
            assert names == [
                words.get(row["value"], row["value"]).replace("_", " ").capitalize() for row in rows
            ]
            shares = [
                float(each.partition("%")[0]) / (-100 if "against" in each else 100) for each in figures
            ]
            assert shares == pytest.approx([row["cf"] for row in rows], abs=0.0051)


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("car", {"symptom": "slow_crank", "dashboard": "dim", "left_on": {"yes": 0.7}, "battery_voltage": "11.8"}),
        ("mycin", {"culture[1]": "yes", "culture[1].organism[1]": "yes", "culture[1].site": "blood", "culture[1].organism[1].gram": {"neg": 0.8, "pos": 0.3}, "culture[1].organism[1].morphology": "rod", "burn": "serious", "culture[1].organism[1].aerobicity": "aerobic", "culture[1].organism[2]": "no", "culture[2]": "no"}),
        ("chest", {"smoker": "yes", "breathless": "yes", "visited_asia": "no", "abnormal_xray": "yes"}),
        ("wildcat", {"seepage": "no", "survey": "closed"}),
        ("tank", {"gauge": "700, 730, ?, 790, 820", "pump_on": "yes"}),
    ],
)  # fmt: skip
def test_an_interview_concludes_as_python_does(start, name, answers):
    page, session = start(name), KBS[name].session()
    while question := session.next_question():
        assert asked(page) == question.key
        give(page, answers.get(question.key))
        session.answer(question.key, answers.get(question.key))
    assert any(session.result().conclusions.values())
    assert_concludes(page, session.result())
    assert json.loads(saved(page)) == session.answers


def test_by_keyboard_alone(start):
    page = start("car")

    def keys(text):
        for key in text.split():
            page.keyboard.press(key)
        settle(page)

    keys("Tab Tab Tab Tab Tab ArrowDown ArrowDown ArrowDown Enter")
    expect(page.get_by_role("heading", name="warning lights")).to_be_focused()
    keys("Tab Space Tab Tab Tab Space Enter")  # "None of these" takes the first tick away.
    keys("Tab Space Tab Enter Tab ArrowLeft ArrowLeft Tab Tab Tab Tab Tab Enter")
    expect(page.locator("#why")).to_contain_text("The gauge says so")
    keys("Shift+Tab Shift+Tab Shift+Tab Enter")
    case = OUT_OF_FUEL | {"gauge": {"empty": 0.9}}
    while key := asked(page):
        is_typed = page.locator(".field").count()
        stops = 0 if is_typed else page.get_by_role("checkbox").count() or 1
        keys("Tab " * (stops + 3) + "Enter")
        case[key] = None
    assert_concludes(page, KBS["car"].run(case))
    page.keyboard.press("Tab")
    while not page.evaluate("document.activeElement.parentNode.id == 'how'"):
        page.keyboard.press("Tab")
    keys("Enter")
    expect(page.locator("#explanation").get_by_text("gauge is empty").first).to_be_visible()


def test_back_change_and_start_again(start):
    page = start("car")
    complete(page, OUT_OF_FUEL)
    press(page, "Back")
    expect(page.get_by_label("Empty", exact=True)).to_be_checked()
    assert list(json.loads(saved(page))) == ["symptom", "warning_lights"]
    press(page, "Continue")
    press(page, "Change: Which of these warning lights have you seen lately?")
    expect(page.get_by_label("None of these")).to_be_checked()
    give(page, ["immobiliser"])
    changed = OUT_OF_FUEL | {"warning_lights": ["immobiliser"]}
    assert json.loads(saved(page)) == changed
    expect(page.locator("#conclusions")).to_contain_text("Immobiliser")
    press(page, "Start again")
    assert asked(page) == "symptom"
    press(page, "Undo")
    assert json.loads(saved(page)) == changed


def test_why_goes_up_to_the_goal_and_how_is_there_midway(start):
    page = start("chest")
    give(page, "yes")
    page.get_by_text("Why do you ask?").click()
    expect(page.locator("#why")).not_to_contain_text("is a goal")
    press(page, "And why does that matter?")
    expect(page.locator("#why")).to_contain_text("refer is a goal")
    page.get_by_text("How was this concluded?").click()
    expect(page.locator("#explanation")).to_contain_text("clinic.cancer")
    press(page, "Stop here and see the conclusions")
    expect(page.get_by_text("Questions are left")).to_be_visible()
    press(page, "Go on with the questions")
    assert asked(page) == KBS["chest"].run({"smoker": True}).next.key


def test_saving_loading_and_printing(start, tmp_path):
    page = start("car")
    KBS["car"].session(OUT_OF_FUEL).save(tmp_path / "case.json")
    text = (tmp_path / "case.json").read_text()
    expect(load(page, text.replace("\n", "\r\n").encode("utf-8-sig"))).to_contain_text("Loaded old.json")
    assert_concludes(page, KBS["car"].run(OUT_OF_FUEL))
    for content, cause in [
        (b'{\n"gauge": low}', "Line 2: this is not valid JSON"),
        (b'{"guage": "low"}', "Did you mean gauge?"),
        (b'{"gauge": "low", "gauge": "empty"}', "two different answers"),
        (text.encode("utf-16"), "not UTF-8"),
        (b"[]", "not a case"),
    ]:
        expect(load(page, content)).to_contain_text(cause)
    assert saved(page) == text
    page.emulate_media(media="print")
    expect(page.get_by_role("button")).to_have_count(0)
    expect(page.locator("#answers").get_by_text("Empty")).to_be_visible()
    expect(page.locator("#conclusions").get_by_text("Out of fuel")).to_be_visible()


def test_a_reload_a_lost_connection_and_a_double_click_lose_nothing(start):
    page = start("car")
    give(page, "cranks")
    page.reload()
    settle(page)
    page.context.set_offline(True)
    give(page, [])
    expect(page.locator("#notices")).to_contain_text("cannot be reached")
    assert json.loads(saved(page)) == {"symptom": "cranks"}
    page.context.set_offline(False)
    press(page, "Try again")
    press(page, "I don’t know")
    page.get_by_role("button", name="I don’t know").dispatch_event("click", {"detail": 2})
    settle(page)
    assert json.loads(saved(page)) == OUT_OF_FUEL | {"gauge": None}


def test_controls_errors_and_a_contradiction_on_a_phone(start):
    page = start("forms")
    page.set_viewport_size({"width": 320, "height": 640})
    press(page, "Continue")
    expect(page.locator("#problem")).to_contain_text("Choose an answer")
    page.get_by_label("Filter the choices").fill("COTE")
    expect(page.get_by_role("radio")).to_have_count(1)
    page.keyboard.press("Enter")
    press(page, "Continue")
    complete(page, {"pain": ["eye"], "born": "2001-02-03", "weight": "12,6"})
    expect(page.locator("#problem")).to_contain_text("like 1234.5")
    expect(page.locator("[aria-invalid=true]")).to_be_focused()
    give(page, "150")
    expect(page.locator("#problem")).to_contain_text("contradict")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    press(page, "Change: Pain?")
    complete(page, {"pain": [], "weight": "150"})
    assert json.loads(saved(page)) == {
        "land": "côte_d_ivoire",
        "pain": [],
        "born": "2001-02-03",
        "weight": 150,
    }


def test_a_decimal_comma_is_read_where_the_language_has_one(page, origin):
    with page.context.browser.new_page(locale="de-DE") as german:
        german.goto(f"{origin}/car/")
        settle(german)
        expect(load(german, b'{"days_parked": 1}')).to_contain_text("Loaded")
        press(german, "Change: How long has the car stood unused?")
        give(german, "1,250")
        expect(german.locator("#problem")).to_contain_text("like 1234.5")
        give(german, "1,25")
        expect(german.locator(".answer")).to_have_text("1.25 days")


@pytest.mark.parametrize(
    ("locale", "typed", "steps"),
    [
        ("de-DE", "400,5", [400.5]),
        ("de-DE", "\n400,5\n410,25\n", [None, 400.5, 410.25]),
        ("de-DE", "1,2,?,3", [1, 2, None, 3]),
        ("en-GB", "\t40\t41\t", [None, 40, 41, None]),
    ],
)
def test_a_series_keeps_its_gaps_and_decimal_commas(page, origin, locale, typed, steps):
    with page.context.browser.new_page(locale=locale) as own:
        own.goto(f"{origin}/tank/")
        settle(own)
        give(own, typed)
        assert json.loads(saved(own)) == {"gauge": steps}


def test_markup_stays_text(start):
    page = start("markup")
    assert page.title() == MARKUP
    assert page.locator("#question").text_content().count(MARKUP) >= 4
    assert not page.locator("img, b").count()
    complete(page, {"pick": MARKUP, "note": MARKUP})
    assert page.locator(".advice li").text_content() == f"Say {MARKUP}"
    assert page.locator("#answers .answer").all_text_contents() == [MARKUP, MARKUP]
    expect(page.locator("#explanation")).to_contain_text(MARKUP)
    expect(load(page, json.dumps({MARKUP: 1}).encode())).to_contain_text(MARKUP)
    assert not page.locator("img, b").count()
