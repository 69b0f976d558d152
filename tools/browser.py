"""A page in the machine's own Chromium, headless."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import Page, sync_playwright

HOW_TO_GET = "Chromium is not on the PATH; on Debian, `apt-get install chromium`"
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "device_scale_factor": 2,
    "is_mobile": True,
    "has_touch": True,
}
_DESKTOP = {"width": 1100, "height": 1000}


def find_chromium() -> str | None:
    return next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )


@contextlib.contextmanager
def chromium_page(**options: Any) -> Iterator[Page]:
    """`options` are those of a Playwright context, such as PHONE."""
    arguments = ["--disable-gpu", "--disable-quic", "--autoplay-policy=no-user-gesture-required"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=arguments)
        with contextlib.closing(browser):
            yield browser.new_context(**{"viewport": _DESKTOP, **options}).new_page()
