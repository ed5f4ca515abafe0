"""Headless Chromium, driven through its DevTools pipe: real clicks and keys, and no network."""
import fcntl
import json
import os
import shutil
import subprocess

import pytest

from support.harness import read_byte, spawn, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
         "--window-size=1300,800"]


class Browser:
    def __init__(self, folder):
        program = shutil.which("chromium") or shutil.which("google-chrome") or \
            pytest.skip("chromium is not installed")
        (commands, self._commands), (self._replies, replies) = os.pipe(), os.pipe()
        theirs = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (commands, replies)]
        spawn("bash", "-c", 'exec "$@" 3<&{} 4>&{}'.format(*theirs), "-", program, *FLAGS,
              *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={folder}",
              pass_fds=theirs, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for fd in commands, replies, *theirs:
            os.close(fd)
        self._count, self._session, self.events = 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Network.enable")

    def close(self):
        os.close(self._commands)
        os.close(self._replies)

    def _receive(self):
        message = bytearray()
        while (byte := read_byte(self._replies, "Chromium")) != b"\0":
            assert byte, "Chromium has gone"
            message += byte
        return json.loads(message)

    def call(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._count:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        wait_until(lambda: self.evaluate("document.readyState + location.href") ==
                   "complete" + path.as_uri(), "the page")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def point(self, x, y, click=False):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ["mousePressed", "mouseReleased"] * click:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key,
                      **{"text": key} if len(key) == 1 else {})
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
