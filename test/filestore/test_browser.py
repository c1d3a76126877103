"""The page, in Chromium."""

import shutil

import pytest

from support.ciphers import MIB, assert_same, pattern

NAME = "отчёт <b>&'報告'.bin"


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path / "got")})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.implicitly_wait(30)
        yield browser


def test_the_owners_day(browser, server, tmp_path):
    def find(selector):
        return browser.find_element("css selector", selector)

    def wait_for_text(selector, text):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        server.wait_until(lambda: text in browser.execute_script(script, selector))

    def choose(name, data):
        (tmp_path / name).write_bytes(data)
        find("#picker").send_keys(str(tmp_path / name))

    browser.get(server.start("--max-upload", "5M").url)
    find("#password").send_keys("not the password\n")
    wait_for_text(".problem", "wrong")
    find("#password").send_keys(server.password + "\n")
    wait_for_text("#listing", "No files yet")

    data = pattern(3 * MIB)
    browser.set_network_conditions(latency=0, download_throughput=-1, upload_throughput=MIB // 8)
    choose("cancelled", data)
    server.wait_until(lambda: 0 < find("progress").get_property("value") < 1)
    assert find("#uploads .state").text.endswith("%")
    find("#uploads button").click()
    browser.delete_network_conditions()

    choose(NAME, data)
    wait_for_text("#listing", NAME)
    assert "3.0 MiB" in find("#listing tbody").text and "cancelled" not in find("#listing").text
    choose("too big", bytes(5 * MIB + 1))
    wait_for_text("#uploads .problem", "limit of 5.0 MiB")

    find("#listing a").click()
    (download,) = server.wait_until(lambda: list(tmp_path.glob("got/отчёт*報告*.bin")))
    server.wait_until(lambda: download.stat().st_size > 0)  # Chromium reserves the name first
    assert_same(download.read_bytes(), data)

    find(".delete button").click()
    assert NAME in browser.switch_to.alert.text
    browser.switch_to.alert.dismiss()
    assert len(server.stored()) == 1
    find(".delete button").click()
    browser.switch_to.alert.accept()
    wait_for_text("#listing", "No files yet")
    assert server.stored() == []

    find("nav a[href='/status']").click()
    wait_for_text("#cpu_bytes", "MiB")
    find("header button").click()
    wait_for_text("h1", "Sign in")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_every_page_fits_a_phone(browser, server):
    def show(path):
        browser.get(server.url + path)
        script = "return [...document.querySelectorAll('html, .card')]"
        for box in browser.execute_script(script):
            assert box.get_property("scrollWidth") <= box.get_property("clientWidth"), path
        return browser.find_element("css selector", "main").text

    owner = server.start(workers=2).owner()
    owner.upload("two  spaces" + "_" * 200, bytes(MIB - 1), MIB - 1)
    screen = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    assert "Sign in" in show("/")
    browser.find_element("id", "password").send_keys(server.password + "\n")
    browser.find_element("id", "listing")
    listing = show("/")
    assert "two  spaces" in listing and "1.0 MiB" in listing
    assert "Counter All" in show("/status")
    assert "There is no such file.\nBack to the files" in show("/files/gone")
