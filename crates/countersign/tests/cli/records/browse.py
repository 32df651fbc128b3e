"""Opens a report in headless Chromium, and prints what it is like on a desktop and on a phone.

Usage: browse.py FILE [SCREENSHOT_PREFIX]
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any, Literal

from playwright.sync_api import Browser, sync_playwright

FACTS = """() => {
  document.querySelectorAll('details').forEach((each) => (each.open = true));
  const all = [...document.querySelectorAll('*')];
  return {
    text: document.body.innerText,
    tags: [...new Set(all.map((each) => each.localName))],
    handlers: all.flatMap((each) => each.getAttributeNames()).filter((it) => it.startsWith('on')),
    elements: all.length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    background: getComputedStyle(document.body).backgroundColor,
    images: [...document.images].map((each) => each.naturalWidth),
  };
}"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def look(browser: Browser, width: int, scheme: Literal["light", "dark"]) -> dict[str, Any]:
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    events: list[str] = []
    page.on("request", lambda request: events.append(request.url.split(":")[0]))
    page.on("console", lambda message: events.append(message.text))
    page.goto(Path(sys.argv[1]).as_uri())
    for prefix in sys.argv[2:]:
        page.screenshot(path=f"{prefix}-{scheme}.png", full_page=True)
    return {**page.evaluate(FACTS), "events": [it for it in events if it != "data"]}


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    print(json.dumps([look(chromium, 1000, "light"), look(chromium, 375, "dark")]))
