import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from eigenstream.batch import Batch
from eigenstream.fleet.peers import UNLIKE_FROM, compare
from eigenstream.fleet.pool import MAX_FEATURES, MAX_MEMBERS, Pool, Stretch, shared_features

ABC = ("a", "b", "c")


def stretch(member, values, features=ABC, *, end_row=None, timestamps=None):
    yes = np.ones(len(values), bool)
    batch = Batch(tuple(features), np.array(values, float), timestamps)
    return Stretch(member, batch, end_row or len(values), yes, yes, ~yes)


def pooled(*stretches, features=ABC, counters=()):
    pool = Pool()
    pool.arrange(features, counters)
    pool.learn(stretches)
    pool.decompose()
    return Pool.from_bytes(pool.to_bytes())


def correlated(rows, seed):
    return np.random.default_rng(seed).normal(size=(rows, 3)) @ [[3, 2, 1], [0, 1, -1], [0, 0, 0.3]]


@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from([0, 1e9]), st.sampled_from([1e-3, 1, 1e6]))
def test_it_is_the_batch_pca_of_all_rows(seed, members, offset, unit):
    parts = [offset + unit * (correlated(40, seed + n) + n) for n in range(members)]
    space = pooled(*(stretch(str(n), part[:, ::-1], ABC[::-1]) for n, part in enumerate(parts))).space
    scaler = StandardScaler().fit(rows := np.concatenate(parts) - offset)
    expected = PCA().fit(scaler.transform(rows))
    assert space.mean == pytest.approx(scaler.mean_ + offset, rel=1e-9, abs=1e-9 * unit)
    assert space.scale == pytest.approx(scaler.scale_, rel=1e-9)
    assert space.explained_variance_ratio == pytest.approx(expected.explained_variance_ratio_)
    assert np.abs(space.components @ expected.components_.T) == pytest.approx(np.eye(3), abs=1e-6)
    assert space.loadings.T @ space.loadings == pytest.approx(np.cov(rows.T, bias=True), rel=1e-6)


def test_members_need_not_have_every_feature():
    rows = correlated(4000, 0)
    parts = stretch("x", rows[:2000]), stretch("y", rows[2000:, :2], "ab"), stretch("z", rows[:9, :1], "q")
    pool = pooled(*parts)
    rows[2000:, 2] = np.nan
    assert pool.space.loadings.T @ pool.space.loadings == pytest.approx(
        pd.DataFrame(rows).cov().values, abs=0.01
    )
    assert (pool.rows_learned, set(pool.places)) == (4000, {"x", "y"})
    estimate = pool.space.standardise(np.array([[3.0, 3.0, np.nan]])) * pool.space.scale + pool.space.mean
    assert estimate[0, 2] == pytest.approx(0, abs=0.2)  # c is a - b, and a little noise


def test_shared_features_are_those_of_the_majority():
    assert shared_features([["a", "b", "x"], ["b", "a"], ["b", "y"], []]) == ["b", "a"]
    assert len(shared_features([[str(n) for n in range(1000)]])) == MAX_FEATURES


def test_an_odd_last_member_does_not_erase_what_was_learned():
    pool = pooled(stretch("x", correlated(100, 0)))
    before = pool.space.loadings
    for shared in (["other"], [], ABC):
        pool.arrange(shared, ())
        pool.decompose()
    assert pool.space.loadings == pytest.approx(before)


def test_signs_never_flip():
    pool = pooled(stretch("x", correlated(50, 0)))
    for seed in range(1, 40):
        before = pool.space.components
        pool.moments.fade(0.7)
        pool.learn([stretch("x", correlated(50, seed), end_row=50 * seed + 50)])
        pool.decompose()
        assert (np.diag(pool.space.components @ before.T) > 0.9).all()


def test_old_rows_fade_but_are_never_gone():
    pool = pooled(stretch("x", correlated(100, 0)))
    before = pool.space.mean
    pool.moments.fade(0.0)
    pool.learn([stretch("y", [[50], [52]], "a")])
    pool.decompose()
    assert pool.space.mean == pytest.approx([51, *before[1:]])


@pytest.mark.parametrize("wild", [65535, -1e30, 1.7e308])
def test_an_error_code_bends_nothing(wild):
    rows = correlated(16, 0)
    rows[0, 0] = wild
    space = pooled(stretch("x", rows)).space
    assert space.scale[0] == pytest.approx(rows[1:, 0].std())


def test_an_error_code_among_equal_readings_is_judged_by_the_group():
    pool = pooled(stretch("x", correlated(100, 0)))
    pool.learn([stretch("y", [[0, 0, 0]] * 20 + [[65535, 9, 0]])])
    pool.decompose()
    known = np.r_[correlated(100, 0), np.zeros((20, 3)), [[np.nan, 9, 0]]]
    assert pool.space.scale == pytest.approx(np.nanstd(known, axis=0))


def test_constant_features_leave_everything_finite():
    pool = pooled(stretch("x", [[0.1, 7, 0]] * 20), stretch("y", [[0.1, 7, 0]] * 20))
    comparison = compare(pool.space, pool.member_places("xy", ABC))
    assert not pool.space.loadings.any()
    assert comparison.unlikeness == pytest.approx([0, 0])


def test_a_counter_starts_again_as_a_rate():
    rows, times = np.c_[correlated(50, 0)[:, :2], 1e9 + 30 * np.arange(50)], 10.0 * np.arange(50)
    pool = pooled(stretch("x", rows, timestamps=times))
    pool.arrange(ABC, ["c"])
    pool.learn([stretch("y", rows, timestamps=times)])
    pool.decompose()
    assert pool.space.mean[2] == pytest.approx(3)
    assert np.isnan(pool.places["x"][2])


def test_memory_is_bounded_however_many_members_pass():
    pool = pooled(*(stretch(str(n), [[n, 1, 2]]) for n in range(MAX_MEMBERS + 50)))
    pool.keep_members({"0"})
    assert (len(pool.cursors), list(pool.places)) == (MAX_MEMBERS + 1, ["0"])


@pytest.mark.parametrize("count", [8, 40, 400])
def test_the_one_off_the_line_is_unlike_and_the_extremes_are_not(count):
    random = np.random.default_rng(count)
    load = np.r_[2, 3, 97, 98, random.uniform(30, 65, count - 5), 20]
    places = np.c_[load, 15 + 0.7 * load + random.normal(0, 2, count)]
    places[: 4 if count < 100 else 40] = np.repeat(places[:4], 1 if count < 100 else 10, axis=0)
    places[-1, 1] = 90
    parts = (stretch(str(n), place + random.normal(0, 2, (30, 2)), "ab") for n, place in enumerate(places))
    pool = pooled(*parts, features="ab")
    comparison = compare(pool.space, pool.member_places([*pool.places], "ab"))
    assert np.flatnonzero(comparison.unlikeness >= UNLIKE_FROM).tolist() == [count - 1]
    assert comparison.codes[0, 0] < -1 < 1 < comparison.codes[:, 0].max()


@pytest.mark.parametrize("width", [1, 2, 30])
def test_in_a_uniform_fleet_nobody_is_unlike(width):
    random, features = np.random.default_rng(width), [str(n) for n in range(width)]
    centres = random.normal(size=(400, width))
    parts = (
        stretch(str(n), each + random.normal(0, 0.3, (30, width)), features) for n, each in enumerate(centres)
    )
    pool = pooled(*parts, features=features)
    assert (
        compare(pool.space, pool.member_places([*pool.places], features)).unlikeness >= UNLIKE_FROM
    ).sum() <= 1
