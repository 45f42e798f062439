"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_SECONDS = 120


class Browser:
    """One tab. `problems` gathers its uncaught exceptions and dialogs, and `requests` what it tried to load."""

    def __init__(self, profile):
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        # Chromium's sandbox can't start as root, or in most containers.
        words = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe"]
        words += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        # It wants the pipes as descriptors 3 and 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self.process = subprocess.Popen(
            [*shell, CHROMIUM, *words, f"--user-data-dir={profile}"], stdin=commands, stdout=replies
        )
        os.close(commands)
        os.close(replies)
        self.unread, self.session = b"", {}
        self.problems, self.requests, self.loaded = [], [], False
        tab = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setDeviceMetricsOverride", width=1440, height=900, deviceScaleFactor=1, mobile=False)

    def close(self):
        os.close(self.commands)
        self.process.wait(PATIENCE_SECONDS)
        os.close(self.replies)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE_SECONDS)[0], f"no answer; {self.problems}"
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        match message.get("method"):
            case "Runtime.exceptionThrown" | "Page.javascriptDialogOpening":
                self.problems.append(message["params"])
            case "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            case "Page.loadEventFired":
                self.loaded = True
        return message

    def send(self, method, **params):
        os.write(
            self.commands, json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0"
        )
        while "id" not in (message := self.receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, path, fragment=""):
        for url in ("about:blank", Path(path).resolve().as_uri() + fragment):
            self.problems, self.requests, self.loaded = [], [], False
            self.send("Page.navigate", url=url)
            while not self.loaded:
                self.receive()
        self.settle()

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        assert not self.problems
        return answer["result"].get("value")

    def settle(self):
        """Waits for three frames: one to lay out, one to notice what has come into view, and one to draw it."""
        self.evaluate("(async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); })()")

    def each(self, selector, expression="element.textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(element => {expression})")

    def click(self, selector):
        """With the mouse, near the left of the first element that matches."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'nearest', inline: 'start'}})")
        self.settle()
        box = self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + min(box["width"] / 2, 60), "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.settle()

    def press(self, key):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()
