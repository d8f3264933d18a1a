"""Makes every screenshot from a real run: `make screenshots`.

This machine's paths are swapped for neutral ones before the text is laid out. Nothing else is.
"""

from __future__ import annotations

import asyncio
import os
import pwd
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from textual.pilot import Pilot

from pbdebug.cli import demo
from pbdebug.model import printable
from pbdebug.runners.options import Options
from pbdebug.session.api import Session
from pbdebug.session.live import LiveSession
from pbdebug.tui import lines
from pbdebug.tui.app import DebuggerApp

HERE = Path(__file__).resolve().parent
FONTS = '"DejaVu Sans Mono", Menlo, Consolas, monospace'
SWAPS = {
    re.escape(sys.executable): "/usr/bin/python3",
    re.escape(str(Path(tempfile.gettempdir()).resolve())) + r"/pbdebug-\w+-\w+": "/builds/shop",
    re.escape(pwd.getpwuid(os.getuid()).pw_dir) + r"(?=/\.ansible)": "/home/deploy",
    re.escape(str(HERE.parent)): "/opt/pbdebug",
}


def neutral(text: str, one_line: bool = False) -> str:
    for pattern, stand_in in SWAPS.items():
        text = re.sub(pattern, stand_in, text)
    return printable(text, one_line)


class Camera:
    def __init__(self, pilot: Pilot[None], session: Session) -> None:
        self.pilot, self.session = pilot, session

    async def until(self, condition: Callable[[], object]) -> None:
        async with asyncio.timeout(180):
            while not condition():
                await asyncio.sleep(0.1)
        await self.pilot.pause(0.5)

    async def press(self, *keys: str) -> None:
        """Then wait for the play to come to rest."""
        await self.pilot.press(*keys)
        await self.pilot.pause(0.5)
        await self.until(lambda: self.session.status().state in ("paused", "ended"))

    async def command(self, line: str) -> None:
        await self.press(":", *line, "enter")

    def shoot(self, name: str, title: str) -> None:
        svg = self.pilot.app.export_screenshot(title=title, simplify=True)
        svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
        svg = re.sub(r"font-family: Fira Code, monospace", f"font-family: {FONTS}", svg)
        svg = re.sub(r"\s*<!--.*?-->", "", svg)
        svg = svg.replace("<text ", '<text xml:space="preserve" ')  # or some viewers trim spaces
        svg = re.sub(r"terminal-\d+", "t", svg)
        (HERE / f"{name}.svg").write_text(svg, encoding="utf-8")
        print(f"screenshots/{name}.svg")


async def the_demo() -> None:
    options = Options([], terminal=True, interactive=True)
    with demo.prepared(options) as prepared, LiveSession.start(prepared) as session:
        async with DebuggerApp(session).run_test(size=(120, 36)) as pilot:
            camera = Camera(pilot, session)
            await camera.press()
            await camera.press("d")
            await camera.press("d")
            camera.shoot("main", "pbdebug demo")
            await pilot.resize_terminal(80, 24)
            await camera.press("t", "d")
            camera.shoot("small", "pbdebug demo")
            await pilot.resize_terminal(110, 30)
            await camera.press("t", "c")
            camera.shoot("cause", "pbdebug demo")


async def the_walkthrough() -> None:
    with tempfile.TemporaryDirectory(prefix="pbdebug-walkthrough-") as name:
        folder = Path(name)
        shutil.copytree(HERE.parent / "tests/walkthrough", folder, dirs_exist_ok=True)
        options = Options(
            ["site.yml", "-i", "inventory.yml"],
            record=folder / "run.pbd",
            terminal=True,
            interactive=True,
            cwd=folder,
            env={**os.environ, "HOME": name, "ANSIBLE_REMOTE_TMP": f"{name}/tmp"},
        )
        title = "pbdebug site.yml -i inventory.yml"
        with LiveSession.start(options) as session:
            async with DebuggerApp(session).run_test(size=(120, 32)) as pilot:
                camera = Camera(pilot, session)
                await camera.press()
                await camera.press("c")
                await camera.command("why app_port")
                camera.shoot("why", title)
                await camera.press("escape")
                await camera.command("set app_port=8080")
                await camera.press("escape", "r")
                await camera.press("c")
                await camera.command('arg line="{{ app_name }}:{{ app_port }}"')
                await camera.press("escape", "r")
                await camera.press("c")
                camera.shoot("error", title)


if __name__ == "__main__":
    os.environ["PBDEBUG_THEME"] = "dark"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["VISUAL"] = "false"  # a key that goes astray must not wait in an editor
    os.environ.pop("NO_COLOR", None)
    setattr(lines, "printable", neutral)  # noqa: B010
    asyncio.run(the_demo())
    asyncio.run(the_walkthrough())
