"""Drives the web page in headless Chromium, as a user does."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.daemon import ROOT, Daemon, wait_until

FORWARD, TRAINED, SAMPLES = (ROOT / "deploy" / name for name in ("sample.meta", "sample.pb", "sample.npy"))

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1440,1000",
]


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))

    def devtools(self, command, **arguments):
        return self.browser.execute_cdp_cmd(command, arguments)

    def open(self, url):
        self.browser.get("about:blank")
        self.browser.get(url)
        self.find("#options input")

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return wait_until(lambda: self.all(selector), selector)[0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.browser.execute_script(script, selector)

    def wait_for(self, selector, text):
        wait_until(lambda: any(text in each for each in self.texts(selector)), f"{text!r} in {selector}")

    def press(self, label):
        def click():
            # A list is drawn anew when one of its jobs changes, which may be just before the click.
            with contextlib.suppress(StaleElementReferenceException):
                self.control(label).click()
                return True

        wait_until(click, f"a click on {label}")

    def control(self, label):
        path = f"//*[self::button or self::a or self::summary][starts-with(normalize-space(), '{label}')]"
        return wait_until(lambda: self.browser.find_elements(By.XPATH, path), label)[0]

    def focused(self):
        return self.browser.switch_to.active_element

    def is_in_sight(self, element):
        """Whether its middle is on screen, and under nothing else."""
        script = """const { x, y, width, height } = arguments[0].getBoundingClientRect();
            return arguments[0].contains(document.elementFromPoint(x + width / 2, y + height / 2))"""
        return self.browser.execute_script(script, element)

    def mode(self):
        return self.find("#modes :checked").get_property("value")

    def keys(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def file(self, content, name="model.pbtxt"):
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def tree(self, files, name):
        """A folder of these files, by path."""
        for path, content in files.items():
            (self.folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            self.file(content, f"{name}/{path}")
        return self.folder / name

    def choose(self, option, value):
        Select(self.find(f"#option-{option}")).select_by_value(value)

    def drop(self, *paths):
        self.browser.execute_script("""window.isTaken = false;
            document.forms.request.addEventListener("call", () => (window.isTaken = true), { once: true })""")
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self.devtools("Input.dispatchDragEvent", type=step, x=200, y=100, data=data)
        wait_until(lambda: self.browser.execute_script("return window.isTaken"), "the drop")

    def fill(self, model, mode="training", **options):
        self.find("#model").send_keys(str(model if isinstance(model, Path) else self.file(model)))
        self.find(f"#modes [value={mode}]").click()
        if options:
            self.press("Options")
        for name, value in options.items():
            self.find(f"#option-{name}").send_keys(value)

    def send(self):
        self.find("#rewrite").click()

    def rewrite(self, model, mode="training", **options):
        self.fill(model, mode, **options)
        self.send()
        self.find("#graph .mark, .problem")

    def download(self, label, pattern):
        self.press(label)
        return wait_until(lambda: [each for each in self.folder.glob(pattern) if each.stat().st_size], pattern)[0]

    def curl(self):
        """Copies the command, and runs it in the folder of the test's files."""
        self.devtools("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        self.find("#copy").click()
        self.wait_for("#copy", "Copied")
        command = self.browser.execute_script("return navigator.clipboard.readText()")
        return subprocess.run(command, shell=True, cwd=self.folder, check=False, capture_output=True)


class PageTest(unittest.TestCase):
    """Each test has a fresh page, and fails on any script error or breach of the page's policy."""

    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(start_browser())

    def setUp(self):
        self.page = Page(self.browser, Path(self.enterContext(tempfile.TemporaryDirectory())))

    def resize(self, width, height):
        size = dict(width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.page.devtools("Emulation.setDeviceMetricsOverride", **size)
        self.addCleanup(self.page.devtools, "Emulation.clearDeviceMetricsOverride")

    def throttle(self, upload=-1, download=-1, latency=0):
        """The rates are in bytes a second, and -1 is no limit."""
        self.browser.set_network_conditions(latency=latency, download_throughput=download, upload_throughput=upload)
        self.addCleanup(self.browser.delete_network_conditions)

    def tearDown(self):
        self.assertEqual([line for line in self.browser.get_log("browser") if line["source"] != "network"], [])


class OwnDaemonTest(PageTest):
    """Each test also has a daemon of its own, with no jobs."""

    def setUp(self):
        super().setUp()
        self.daemon = self.enterContext(Daemon())
        self.page.open(self.daemon.url)

    def restart_daemon(self):
        """After it was stopped, and at the same address."""
        self.daemon.flags += ["--listen", f"127.0.0.1:{self.daemon.port}"]
        self.daemon.start()

    def run_in(self, environment, script, *arguments):
        """What a script of this folder prints, in a Python of tests/environments."""
        python = environment == "tf2" and os.environ.get("QUANTD_TF_PYTHON")
        if not python:
            command = [ROOT / "tests/environment", environment]
            found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
            if found.returncode and not os.environ.get("CI"):
                self.skipTest(f"The environment {environment} could not be installed.")
            found.check_returncode()
            python = f"{found.stdout.strip()}/bin/python"
        command = [python, Path(__file__).with_name(script), *arguments]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return ran.stdout

    def jobs(self):
        return self.daemon.request("GET", "/v1/jobs").json()["jobs"]

    def queue(self, body, query="", headers=None):
        return self.daemon.request("POST", f"/v1/jobs?{query}", body, headers).json()["id"]
