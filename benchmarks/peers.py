"""Other streaming detectors, and the alert rules that turn their scores into incidents."""

import hashlib
import inspect
import itertools
from pathlib import Path

import krcf
import numpy as np
import pandas as pd
from pysad.models import KitNet
from river import anomaly, preprocessing
from sklearn.preprocessing import StandardScaler

from benchmarks.judging import Measures, Run, count_alerts, judge
from benchmarks.plain_stack import PlainStack
from benchmarks.series import Series
from eigenstream.evaluation.measures import AlertCounts, runs

QUANTILES = (0.95, 0.99, 0.995, 0.999)
GAPS_ROWS = (10, 30, 100)


def random_cut_forest(values, n_train):
    """Its inputs are standardised by the rows before `n_train`, which it prefers to a running scale."""
    scaled = StandardScaler().fit(values[:n_train]).transform(values)
    options = {"shingle_size": 4, "num_trees": 30, "sample_size": 256, "lambda": 1e-4, "random_seed": 0}
    forest = krcf.RandomCutForest({"dimensions": values.shape[1], **options})
    for row in scaled.tolist():
        yield forest.score(row)
        forest.update(row)


def plain_stack(values, n_train):
    stack = PlainStack(values.shape[1])
    for start in range(0, len(values), 32):
        yield from stack.score_then_learn(values[start : start + 32])


def kitnet(values, n_train):
    """It learns from up to 10,000 rows before `n_train`, and then stops learning."""
    learned = min(n_train, 10_000)
    mapping = learned // 10
    model = KitNet(grace_feature_mapping=mapping, grace_anomaly_detector=learned - mapping, random_state=0)
    yield from np.full(n_train - learned, np.nan)
    for row in values[n_train - learned :]:
        with np.errstate(over="ignore"):
            score = model.score_partial(row)
            model.fit_partial(row)
        yield score


def half_space_trees(values, n_train):
    scaler, trees = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0)
    for row in values.tolist():
        readings = dict(enumerate(row))
        scaler.learn_one(readings)
        scaled = scaler.transform_one(readings)
        yield trees.score_one(scaled)
        trees.learn_one(scaled)


def smoothed(score):
    return np.exp(np.log(pd.Series(score) + 1e-12).ewm(alpha=0.2).mean().to_numpy())


PEERS = {
    "Random Cut Forest": (random_cut_forest, np.asarray),
    "Plain stack": (plain_stack, np.asarray),
    "Plain stack, smoothed": (plain_stack, smoothed),
    "KitNET": (kitnet, np.asarray),
    "River HalfSpaceTrees": (half_space_trees, np.asarray),
}


def judge_peer(name: str, data: dict[str, list[Series]], cache: Path) -> tuple[str, dict[str, Measures]]:
    """A peer's measures under the one alert rule that suits it best on these labels, and that rule."""
    scorer, finish = PEERS[name]
    everything = [series for data_set in data.values() for series in data_set]
    scores = {series.name: finish(cached_scores(scorer, series, cache)) for series in everything}
    flags = {q: {key: above_quantile(score, q) for key, score in scores.items()} for q in QUANTILES}

    def total_f1(rule):
        counts = [
            [count_alerts(series, merged(flags[rule[0]][series.name], rule[1])) for series in data_set]
            for data_set in data.values()
        ]
        return sum(sum(each, AlertCounts()).f1 for each in counts)

    quantile, gap = max(itertools.product(QUANTILES, GAPS_ROWS), key=total_f1)
    made = {key: Run(scores[key], flag, merged(flag, gap)) for key, flag in flags[quantile].items()}
    measures = {label: judge(each, [made[series.name] for series in each]) for label, each in data.items()}
    return f"quantile {quantile}, gaps of {gap} rows merged", measures


def cached_scores(scorer, series: Series, cache: Path) -> np.ndarray:
    """The peers take over ten minutes, so their scores are kept until their code or the rows change."""
    values = pd.DataFrame(series.batch.values).ffill().fillna(0).to_numpy()
    code = inspect.getsource(scorer) + inspect.getsource(PlainStack) * (scorer is plain_stack)
    key = hashlib.sha256(f"{code}{series.n_train}".encode() + values.tobytes()).hexdigest()
    path = cache / f"{scorer.__name__}-{key[:16]}.npy"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, np.fromiter(scorer(values, series.n_train), float))
    return np.load(path)


def above_quantile(score: np.ndarray, quantile: float) -> np.ndarray:
    """Whether each score exceeds that quantile of all the scores before it."""
    return score > pd.Series(score).expanding(min_periods=100).quantile(quantile).shift().to_numpy()


def merged(flags: np.ndarray, gap_rows: int) -> np.ndarray:
    spans = runs(flags)
    joined = np.flatnonzero(spans[1:, 0] - spans[:-1, 1] <= gap_rows)
    return np.column_stack([np.delete(spans[:, 0], joined + 1), np.delete(spans[:, 1], joined)])
