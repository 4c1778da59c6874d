import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from tests.support.pump import FEATURES, healthy
from tests.support.service import wait_for

PAGE = "data-scientist.md"


def test_the_guide(guide, site):
    api, rows, names = site.api, healthy(5000), guide.names
    api.feed("compressor", rows[:2000], FEATURES)
    guide.run("client.pin")

    with ThreadPoolExecutor() as threads:
        following = threads.submit(guide.run, "follow_codes")
        wait_for(lambda: names.get("pages") or following.done())
        api.feed("compressor", rows[2000:], FEATURES, batch=250)
        following.result()
    assert api.json("/v1/streams/compressor")["version"] > names["version"]
    assert names["codes"].index.tolist() == list(range(5000))
    guide.run("codes.csv")
    assert pd.read_csv("codes.csv")["row"].tolist() == list(range(4900, 5000))

    times = pd.date_range("2026-12-01", periods=200, freq="min", name="timestamp")
    week = pd.DataFrame(healthy(200, seed=1), times, FEATURES)[FEATURES[::-1]]
    week.iloc[5, 2] = np.nan
    week.to_csv("last_week.csv")
    guide.run("eigenstream.load")
    assert names["here"] == pytest.approx(np.array(names["there"]))
    assert names["snapshot"].transform(pd.DataFrame(rows, columns=FEATURES)) == pytest.approx(
        names["codes"].values
    )

    guide.run("snapshot.models")
    assert names["scores"].index.equals(times.delete(5))
    assert names["scores"].values == pytest.approx(np.delete(names["here"], 5, axis=0))
    assert (list(names["loadings"]), names["errors"].shape) == (FEATURES, (199,))
    served = names["client"].transform(
        "compressor", names["complete"], model="autoencoder", version=names["version"]
    )
    local = names["snapshot"].models["autoencoder"].transform(names["complete"])
    assert local == pytest.approx(np.array(served.codes), abs=1e-5)

    code = "import sys, eigenstream; eigenstream.load('compressor.safetensors').models; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
