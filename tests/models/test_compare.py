import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.decomposition import PCA

from eigenstream import InputError
from eigenstream.models.compare import compare, held_out_rows
from eigenstream_cli.main import main
from tests.support.shapes import low_rank, rings


def test_errors_are_on_held_out_rows_in_the_scale_of_the_others():
    rows, held_out = low_rank(500, 6, 3) * [1, 1e6, 1, 1, 1, 1], held_out_rows(500)
    rows[np.flatnonzero(held_out)[7], 0] += 100
    (result,) = compare(rows, models=["pca"], sizes=[2])
    scaled = (rows - rows[~held_out].mean(axis=0)) / rows[~held_out].std(axis=0)
    exact = PCA(2).fit(scaled[~held_out])
    errors = np.square(exact.inverse_transform(exact.transform(scaled)) - scaled).mean(axis=1)
    assert held_out.sum() == 100
    assert (result.mean_error, result.worst_error) == pytest.approx((errors[held_out].mean(), errors.max()))
    assert (result.worst_row, result.accuracy) == (errors.argmax(), None)


def test_missing_readings_and_labels_are_not_judged():
    rows, labels = np.repeat([[0.0, 0.0, np.nan], [1.0, 2.0, np.nan]], 50, axis=0), np.repeat([0.5, 7.0], 50)
    labels[::3] = np.nan
    (result,) = compare(rows, labels, ["pca"], [1])
    assert (result.mean_error, result.accuracy) == pytest.approx((0, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": np.ones((9, 3))}, "at least 10 rows"),
        ({"rows": np.ones((10, 2001))}, "up to 2000 features"),
        ({"models": ["tsne"]}, "Choose from"),
        ({"sizes": [3]}, "from 1 to 2"),
        ({"labels": np.arange(200.0)}, "Expected classes"),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(**{"rows": np.ones((200, 3))} | arguments)


def test_the_command_shows_which_model_suits_a_file(tmp_path):
    rows, ring = rings(600)
    frame = pd.DataFrame({"x": rows[:, 0], "y": rows[:, 1], "z": rows.sum(axis=1), "ring": ring})
    frame.to_csv(tmp_path / "rings.csv", index=False)
    arguments = ["compare", str(tmp_path / "rings.csv"), "--label", "ring", "--models", "pca,autoencoder"]
    output = CliRunner().invoke(main, arguments).stdout
    table = {tuple(line.split()[:2]): line.split()[2:] for line in output.splitlines()[-4:]}
    assert "120 of 600 rows of 3 features are held out" in output
    assert float(table["pca", "1"][0]) == pytest.approx(1 / 3, abs=0.1)
    assert float(table["pca", "2"][0]) < 1e-20
    assert table["autoencoder", "2"][-1] == table["pca", "2"][-1] == "100.0%" != table["pca", "1"][-1]
    assert "not a valid integer" in CliRunner().invoke(main, [*arguments, "--sizes", "two"]).stderr
