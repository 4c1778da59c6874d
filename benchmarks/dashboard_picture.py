"""Takes docs/images/dashboard.png from the demo, during its first fault: python -m benchmarks.dashboard_picture"""

import tempfile

from tests.support.browser import chromium, view_of, visiting
from tests.support.needs import ROOT
from tests.support.service import Service, wait_for

STREAM = "pump-1"
FAULT_ROWS = 40  # so far into the fault
WIDTH = 1280


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(folder, command="demo") as demo,
        chromium() as browser,
    ):

        def is_well_into_a_fault() -> bool:
            incidents = demo.api.incidents(STREAM, state="open")
            return any(each["last_row"] - each["first_row"] >= FAULT_ROWS for each in incidents)

        wait_for(is_well_into_a_fault, 300)
        look = {
            "viewport": {"width": WIDTH, "height": 1400},
            "device_scale_factor": 1.5,
            "color_scheme": "dark",
        }
        with visiting(browser, demo.url, **look) as page:
            page.goto(view_of(STREAM, "?range=15m"))
            page.locator(".heat-map canvas").wait_for()
            page.evaluate("document.fonts.ready")
            end = page.get_by_role("region", name="Reconstruction error").bounding_box()["y"]
            clip = {"x": 0, "y": 0, "width": WIDTH, "height": end}
            page.screenshot(path=ROOT / "docs" / "images" / "dashboard.png", clip=clip)


if __name__ == "__main__":
    main()
