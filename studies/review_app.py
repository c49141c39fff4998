"""How long the review app takes from a key press to the next row, in headless Chromium.

    python -m studies.review_app FOLDER [--presses 100] [--pause 0.3]

FOLDER is a fit's output, which is copied and left unchanged. Every fifth answer is yes. The time
runs from the key's event to the frame after the next row is drawn.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile

import numpy as np

from tests.browser import browser_page

WATCH = """() => {
  window.times = [];
  let pressed = null;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(() => {
    if (pressed === null) return;
    const start = pressed;
    pressed = null;
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - start)));
  }).observe(document.getElementById("name"), { childList: true });
}"""
STORING = """() => performance.getEntriesByType("resource")
  .filter((entry) => entry.name.endsWith("/api/check")).map((entry) => entry.duration)"""


def measure(url: str, presses: int, pause: float) -> dict[str, list[float]]:
    with browser_page() as (page, errors):
        page.add_init_script("performance.setResourceTimingBufferSize(1e6)")
        page.goto(url)
        page.locator("#card").wait_for()
        page.evaluate(WATCH)
        for press in range(presses):
            page.wait_for_timeout(1000 * pause)
            page.keyboard.press("n" if press % 5 else "y")
            page.locator("#card").wait_for()
        page.get_by_text("All saved").wait_for()
        page.wait_for_timeout(100)  # For the last frame.
        assert not errors, errors
        return {
            "key press to next row": page.evaluate("() => times"),
            "storing a check": page.evaluate(STORING),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--presses", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.3, help="seconds between presses")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(given.folder, copy, dirs_exist_ok=True)
        command = [sys.executable, "-m", "autopu_optuna", "review", copy, "--port=0", "--name=kim"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                times = measure(server.stdout.readline().strip(), given.presses, given.pause)
            finally:
                server.terminate()
    print("| ms | count | median | 95% | worst |\n|---|---|---|---|---|")
    for name, each in times.items():
        figures = " | ".join(f"{ms:.0f}" for ms in np.percentile(each, [50, 95, 100]))
        print(f"| {name} | {len(each)} | {figures} |")


if __name__ == "__main__":
    main()
