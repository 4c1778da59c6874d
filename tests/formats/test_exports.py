"""Many files, many streams, tags, and local times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from eigenstream.errors import InputError
from eigenstream.formats.files import FileOptions, merging, read_files

T = 1710513000


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "_PAGE_CELLS", 70)  # seven records, so that rows straddle pages

    def read(*contents, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with read_files(paths, FileOptions(**options)) as recording:
            read.notes = " ".join(recording.notes)
            return {part.stream: part.batch for part in recording.parts(10**6)}

    return read


def table(rows=30, seed=0, columns="abc"):
    values = np.random.default_rng(seed).normal(size=(rows, len(columns)))
    return pd.DataFrame(values, pd.Index(T + 60 * np.arange(rows), name="time"), list(columns))


def assert_equal(batch, frame):
    assert sorted(batch.features) == sorted(frame.columns)
    assert_array_equal(batch.values, frame[list(batch.features)])
    assert_array_equal(batch.timestamps, frame.index)


def test_overlapping_exports_in_any_order_and_format(read):
    frame = table()
    exports = (
        frame[18:].to_parquet(),
        frame[:12][::-1].to_csv(),
        frame[10:20][["c", "b", "a"]].to_csv(sep=";"),
    )
    assert_equal(read(*exports)[None], frame)
    assert "Skipped repeated rows: 4." in read.notes


def test_files_with_different_features_are_joined(read):
    frame = table()
    assert_equal(read(frame[["a"]].to_csv(), frame[["b", "c"]].to_csv())[None], frame)


def test_files_without_times_follow_each_other(read):
    assert read("a\n2\n2\n", "a\n2\n1\n")[None].values.ravel().tolist() == [2, 2, 2, 1]
    with pytest.raises(InputError, match=r"1\.csv: found no column of times"):
        read(table().to_csv(), "a\n1\n")


def test_files_that_disagree(read):
    exports = f"time,a\n{T},1\n", f"time,a\n{T},2\n"
    with pytest.raises(InputError, match=r"1 \(.*0.csv, line 2\) and 2 \(.*1.csv, line 2\).*--prefer-last"):
        read(*exports)
    assert read(*exports, prefer_last=True)[None].values == [[2]]


def test_a_coarse_clock_loses_no_rows(read):
    export = "time,a\n" + "".join(f"2024-03-15 14:30,{value}\n" for value in (3, 3, 1, 3))
    assert read(export, export)[None].values.ravel().tolist() == [3, 3, 1, 3]


def test_one_file_settles_the_date_order_of_another(read):
    batch = read("day,a\n02/01/2024,1\n", "day,a\n01/31/2024,2\n")[None]
    assert batch.timestamps.tolist() == [1706659200, 1706745600]


def test_a_sensor_that_is_dead_for_a_whole_file_is_not_taken_for_text(read):
    with pytest.raises(InputError, match='--missing "Bad"'):
        read(f"time,a,b\n{T},1,Bad\n", f"time,a,b\n{T + 1},1,2\n")


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_column_names_the_stream(read, save):
    frames = {"7": table(), "12345678901234567": table(seed=1, columns="ab")}
    export = pd.concat(frame.assign(pump=int(name)) for name, frame in frames.items()).sort_index()
    batches = read(save(export), stream_column="Pump")
    assert batches.keys() == frames.keys()
    for name, frame in frames.items():
        assert_equal(batches[name], frame)


@pytest.mark.parametrize("hosts", [("web", "db"), (1, 2)])
@pytest.mark.parametrize("as_tags", [False, True])
def test_devices_are_not_mixed_unasked(read, hosts, as_tags):
    export = pd.concat(table(seed=seed).assign(host=host) for seed, host in enumerate(hosts))
    if as_tags:
        export = export.melt("host", var_name="tag", ignore_index=False)
    with pytest.raises(InputError, match='--stream-column "host"'):
        read(export.to_csv(), tag_column="tag" if as_tags else None)


def test_tags_that_would_make_a_huge_empty_table_are_refused(read):
    export = "time,tag,value\n" + "".join(f"{T + at},t{at},1\n" for at in range(8000))
    with pytest.raises(InputError, match="--step"):
        read(export)


def test_names_that_look_the_same_are_one(read):
    batches = read("site,Höhe\nKöln 1,1\n", "site,Ho\u0308he \nKo\u0308ln\xa01,2\n", stream_column="site")
    assert {name: batch.values.tolist() for name, batch in batches.items()} == {"Köln 1": [[1], [2]]}


def test_tags_become_features(read):
    frames = {"p1": table(columns="abcdefghi"), "p2": table(seed=1, columns="xa")}
    tags = pd.concat(
        f.melt(var_name="Tag", ignore_index=False).assign(pump=name) for name, f in frames.items()
    )
    export = tags.assign(Quality=192).sample(frac=1, random_state=0).to_csv() + f"{T},mode,auto,p1,192\n"
    batches = read(export, export, stream_column="pump", exclude=("b",))
    assert_equal(batches["p1"], frames["p1"].drop(columns="b"))
    assert_equal(batches["p2"], frames["p2"])
    assert 'as text: "mode"' in read.notes


def test_tags_logged_at_their_own_moments_meet_in_steps(read):
    export = "time,k,v\n" + "".join(
        f"{T + at},{tag},{at}\n" for at, tag in [(9, "a"), (1, "a"), (5, "b"), (61, "b")]
    )
    batch = read(export, tag_column="k", value_column="v", step=60)[None]
    assert_array_equal(batch.values, [[9, 5], [np.nan, 61]])
    assert_array_equal(batch.timestamps, [T, T + 60])


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("period", ["10min", "1h"])
@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_local_times_across_a_change_of_the_clocks(read, day, period, direction):
    moments = pd.date_range(f"{day} 22:00", periods=30, freq=period, tz="UTC", unit="s")
    local = table().set_axis(moments.tz_convert("Europe/Berlin").tz_localize(None))[::direction]
    export = pd.concat([local.assign(pump="p1"), local.assign(pump="p2")]).to_csv()
    for batch in read(export, time_zone="Europe/Berlin", stream_column="pump").values():
        assert_equal(batch, table().set_axis(moments.astype(int)))


def test_a_time_that_the_clocks_skipped(read):
    with pytest.raises(InputError, match=r"line 2: the clocks in Europe/Berlin skipped"):
        read("time,a\n2024-03-31 02:30,1\n", time_zone="Europe/Berlin")
