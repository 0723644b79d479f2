"""The report's pointing, zoom and search, in Chromium. On Debian, install chromium-driver."""

import shutil

import pytest

import tenure as tn
from tenure import Block
from tenure.planning.report import write_report

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "</script><img src=x onerror=document.title='run'>"
HIGHLIGHT = [0xE8, 0x59, 0x0C]


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("there is no chromedriver")
    options = webdriver.ChromeOptions()
    # The page needs no network, so the browser gets none.
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1400,1400",
        *offline,
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Picture:
    """One panel. A point is given as shares of its canvas's width and height, from the top left."""

    def __init__(self, browser, section):
        self.browser = browser
        parts = (section.find_element("css selector", name) for name in ("canvas", ".tip", "input", "output"))
        self.canvas, self.tip, self.finder, self.tally = parts

    def _to(self, actions, x, y):
        size = self.canvas.size
        return actions.move_to_element_with_offset(
            self.canvas, (x - 0.5) * size["width"], (y - 0.5) * size["height"]
        )

    def _actions(self):
        return webdriver.ActionChains(self.browser, duration=0)

    def point(self, x, y):
        self._to(self._actions(), x, y).perform()
        return self.tip.text.splitlines()

    def drag(self, start, end):
        self._to(self._to(self._actions(), *start).click_and_hold(), *end).release().perform()

    def double_click(self):
        self._actions().double_click(self.canvas).perform()

    def colour(self, x, y):
        script = """const [canvas, x, y] = arguments;
            const pen = canvas.getContext("2d");
            return [...pen.getImageData(x * canvas.width, y * canvas.height, 1, 1).data]"""
        return self.browser.execute_script(script, self.canvas, x, y)[:3]


@pytest.fixture
def pictures(browser):
    def pictures(path):
        browser.get(path.as_uri())
        browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        return [Picture(browser, section) for section in browser.find_elements("tag name", "section")]

    yield pictures
    assert browser.get_log("browser") == []
    assert browser.title != "run" and not browser.find_elements("tag name", "img")


@pytest.fixture
def quarters(pictures, tmp_path):
    """A block in each quarter of the picture but the top right."""
    blocks = [Block("early", 0, 1, 4096, offset=0), Block("late", 1, 2, 4096, offset=0)]
    blocks += [Block(MARKUP, 0, 1, 4096, offset=4096), Block("view", 1, 2, 16, alias_of="late")]
    write_report(tn.plan(blocks), tmp_path / "plan.html", MARKUP)
    (picture,) = pictures(tmp_path / "plan.html")
    return picture


def test_pointing_names_the_block(quarters):
    assert quarters.point(0.3, 0.7) == ["early", "4,096 bytes at offset 0", "live over [0, 1)"]
    assert quarters.point(0.8, 0.7)[::3] == ["late", "also holds view"]
    assert quarters.point(0.3, 0.2)[0] == MARKUP
    assert quarters.point(0.8, 0.2) == []


def test_dragging_zooms_and_a_double_click_goes_back(quarters):
    quarters.drag((0.7, 0.6), (0.9, 0.8))
    assert {quarters.point(x, y)[0] for x in (0.2, 0.8) for y in (0.2, 0.8)} == {"late"}
    quarters.double_click()
    assert quarters.point(0.3, 0.7)[0] == "early"


def test_search_lights_up_blocks_by_their_own_name_or_an_alias(quarters):
    quarters.finder.send_keys("VIEW")
    assert quarters.tally.text == "1 found"
    assert quarters.colour(0.7, 0.8) == HIGHLIGHT != quarters.colour(0.2, 0.8)
    quarters.finder.send_keys("s")
    assert quarters.tally.text == "0 found" and quarters.colour(0.7, 0.8) != HIGHLIGHT


def test_a_shrunk_model_shows_operators_and_before_beside_after(pictures, browser, cli, tmp_path):
    from tests.models.vision_models import Network

    net = Network((32, 32, 3))
    wide = net.conv(net.input, 32)
    net.graph.proto.tensors[wide].name = MARKUP
    source, report = tmp_path / "model.tflite", tmp_path / "report.html"
    source.write_bytes(net.bytes(net.pool(wide, "MAX_POOL_2D")))
    assert cli("shrink", source, "--report", report, "--effort", 0.1).returncode == 0

    before, after = pictures(report)
    assert [heading.text for heading in browser.find_elements("tag name", "h2")] == ["Before", "After"]
    assert before.canvas.location["y"] == after.canvas.location["y"]
    assert before.point(0.3, 0.4)[::3] == [MARKUP, "operator 0 CONV_2D: 35,840 bytes live"]
    # The two share a scale, so that height is empty afterwards.
    (line,) = after.point(0.98, 0.2)
    assert "CONCATENATION" in line
    after.finder.send_keys("max_pool")
    assert int(after.tally.text.split()[0]) > 1 and before.tally.text == ""
