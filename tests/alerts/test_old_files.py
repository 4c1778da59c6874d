"""From `eigenstream send` to a target."""

import numpy as np
import pandas as pd

from tests.support.alerts import Receiver
from tests.support.pump import FEATURES, with_fault
from tests.support.service import Service, run, wait_for


def test_an_old_file_pages_nobody_with_or_without_times_and_later_rows_do(tmp_path):
    frame = pd.DataFrame(with_fault(1200, 640, 700), columns=FEATURES)
    frame.to_csv(tmp_path / "undated.csv", index=False)
    frame.assign(timestamp=1_700_000_000 + np.arange(1200)).to_csv(tmp_path / "dated.csv", index=False)
    with Receiver() as hook, Service(tmp_path, "--slack-url", hook.url) as service:
        for name in ("dated", "undated"):
            assert "Found 1 incident" in run("send", tmp_path / f"{name}.csv", "--url", service.url).stdout
        wait_for(lambda: 'outcome="history",target="slack"} 2.0' in service.api.get("/metrics").text)
        assert not hook.attempts
        service.api.feed("undated", with_fault(60, 0, 60, seed=1), FEATURES)
        assert "`undated` is behaving unusually" in hook.wait(1)[0]["text"]
