"""Chromium and Firefox behind the few WebDriver commands that the tests need.

Debian has no geckodriver, so Firefox gets the same commands through its own Marionette protocol.
No name resolves in either: the page is offline, and the browser calls nobody.
"""

import base64
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.command import Command

_IN_SELENIUM = {
    "Navigate": Command.GET,
    "Back": Command.GO_BACK,
    "ExecuteScript": Command.W3C_EXECUTE_SCRIPT,
    "PerformActions": Command.W3C_ACTIONS,
    "Print": Command.PRINT_PAGE,
    "SetWindowRect": Command.SET_WINDOW_RECT,
    "TakeScreenshot": Command.SCREENSHOT,
}
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.w3c_touch_events.enabled": 1,
}
_STARTING_SECONDS = 120


class Browser:
    def __init__(self, send, errors=list):
        self.send = send
        self.errors = errors  # in the console since it was last called, if the browser tells

    def run(self, script, *arguments):
        return self.send("ExecuteScript", script=script, args=arguments)

    def settle(self):
        """Until the page has drawn what it meant to."""
        self.run(
            "const frame = () => new Promise(requestAnimationFrame);"
            "return frame().then(frame).then(() => new Promise(setTimeout))"
        )

    def open(self, path):
        self.send("Navigate", url=path.resolve().as_uri())

    def resize(self, width, height):
        """Of the window's inside."""
        extra = self.run("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.send("SetWindowRect", width=width + extra[0], height=height + extra[1])
        self.settle()

    def act(self, *sources):
        self.send("PerformActions", actions=sources)
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.send("TakeScreenshot", full=False))

    def on_a4(self):
        """A PDF, without backgrounds as is the browsers' default."""
        page = {"width": 21.0, "height": 29.7}
        return base64.b64decode(self.send("Print", page=page, shrinkToFit=False))


@contextmanager
def chromium(folder):
    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-dev-shm-usage", "disable-background-networking"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Browser(
            lambda name, **parameters: driver.execute(_IN_SELENIUM[name], parameters)["value"],
            lambda: driver.get_log("browser"),
        )


@contextmanager
def firefox(folder):
    lines = (f'user_pref("{k}", {json.dumps(v)});\n' for k, v in _FIREFOX_PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines))
    command = [shutil.which("firefox-esr") or "firefox", "--headless", "--marionette"]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(
            [*command, "--no-remote", "--profile", folder],
            env=os.environ | {"HOME": str(folder)},
            stdout=output,
            stderr=output,
        )
    try:
        address = "127.0.0.1", _port(folder, process)
        with socket.create_connection(address) as connection, connection.makefile("rwb") as stream:
            yield Browser(_marionette(stream))
    finally:
        process.terminate()
        process.wait()


def _port(folder, process):
    told, deadline = folder / "MarionetteActivePort", time.monotonic() + _STARTING_SECONDS
    while not (told.exists() and told.read_text().strip()):
        waiting = process.poll() is None and time.monotonic() < deadline
        assert waiting, f"Firefox did not start: {(folder / 'output').read_text()}"
        time.sleep(0.05)
    return int(told.read_text())


def _marionette(stream):
    """Each message is its length, a colon, and JSON."""

    def receive():
        length = b""
        while (digit := stream.read(1)).isdigit():
            length += digit
        return json.loads(stream.read(int(length)))

    def send(name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        stream.write(b"%d:%b" % (len(message), message))
        stream.flush()
        _, _, error, result = receive()
        assert error is None, error
        return result.get("value")

    receive()
    send("NewSession")
    return send
