"""Splits and folds of exact size: plain, stratified and grouped."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import frametune as ft
from tests.folds import oracle


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": range(rows),
            "y": (random.random(rows) < 0.1).astype(int),
            "tier": random.choice(["gold", "silver", "bronze"], rows, p=[0.1, 0.3, 0.6]),
            "price": random.lognormal(size=rows),
            "age": random.integers(18, 90, rows),
            "small": random.integers(0, rows // 2, rows),
        }
    )


def spread(folded, *within):
    """The largest difference in size between folds, within any value of these columns."""
    counts = folded.group_by(*within or [pl.lit(0)]).agg(
        (pl.col("fold") == fold).sum().cast(pl.Int64).alias(f"in_{fold}") for fold in folded["fold"].unique()
    )
    counts = counts.select("^in_.*$").to_numpy()
    return (counts.max(axis=1) - counts.min(axis=1)).max()


@pytest.mark.parametrize(("rows", "labels"), [(7, 1), (100, 3), (5000, 2), (70_000, 40), (70_000, 70_000)])
def test_a_release_never_moves_a_row(rows, labels):
    values = [f"label {value}" for value in np.random.default_rng(1).integers(0, labels, rows)]
    folds = ft.add_folds(pl.DataFrame({"y": values}), strata="y", seed=9)["fold"]
    assert folds.to_list() == oracle.dealt_folds(values, 5, 9)


@pytest.mark.parametrize(
    ("options", "split", "folds"),
    [
        ({}, "errararrrraararrrrarreeerrrree", "233323111221313213112122323132"),
        ({"seed": 42}, "reaarerrrrrraeerrrrarerrarrrea", "232213333212311212213313231211"),
        ({"strata": "y"}, "rrearrrrererarrrrarerrrraaeare", "311231122232231221213333113213"),
        ({"strata": ["y", "price"]}, "rrrrarrararereerrrrreeeararrar", "222223333133121123323112121131"),
        ({"group": "shop"}, "rrrrrrrrraaaeeerraaeerrrrrarer", "111111111333222222233331223332"),
        ({"group": "shop", "strata": "y"}, "rrrrrrrrraaarrreerraaeereerrra", "111111111333222333322221333222"),
        ({"key": "id"}, "rrarrrreararrrareaeerraerrrare", "122321221331123121232223121321"),
    ],
)
def test_the_places_of_the_first_release_are_kept(options, split, folds):
    """These record a promise, so they must never be updated. The other tests show that the places are good.

    A split is spelled by the second letters of its parts.
    """
    rows = pl.select(id=pl.int_range(30)).with_columns(
        y=pl.col("id") % 4 == 0, price=(pl.col("id") * 7 % 30) / 2, shop=pl.col("id") ** 2 // 70
    )
    assert "".join(part[1] for part in ft.add_split(rows, train=0.6, validation=0.2, **options)["split"]) == split
    assert "".join(map(str, ft.add_folds(rows, k=3, **options)["fold"])) == folds


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Int8, pl.Int128, pl.Float32, pl.String, pl.Enum(["1", "0"])])
def test_the_type_of_the_labels_does_not_matter(dtype):
    y = table(200)["y"]
    typed = y.cast(pl.String).cast(dtype) if dtype == pl.Enum else y.cast(dtype)
    assert ft.add_folds(typed.to_frame(), strata="y")["fold"].to_list() == oracle.dealt_folds(y.to_list(), 5, 0)


@pytest.mark.parametrize("strata", [None, "y", "price", "small", ["y", "tier"]])
@pytest.mark.parametrize(("rows", "sizes"), [(100, [29, 20, 51]), (5003, [1450, 1000, 2553])])
def test_split_sizes_are_exact_and_rows_stay_in_order(strata, rows, sizes):
    split = ft.add_split(table(rows), train=0.29, validation=0.2, strata=strata)
    assert [(split["split"] == part).sum() for part in ["train", "validation", "test"]] == sizes
    assert split.drop("split").equals(table(rows))


def test_a_split_shares_out_each_stratum():
    split = ft.add_split(table(5000), strata=["y", "tier"])
    off = split.group_by("y", "tier").agg(off=(pl.col("split") == "train").sum() - 0.75 * pl.len())
    assert off["off"].abs().max() <= 1


def test_train_and_validation_may_take_all_rows():
    assert set(ft.add_split(table(11), train=0.7, validation=0.3)["split"]) == {"train", "validation"}


@pytest.mark.parametrize("strata", [["y"], ["tier"], ["tier", "y"], ["age"], ["small"]])
@pytest.mark.parametrize("rows", [53, 20_011])
def test_folds_and_each_of_their_strata_differ_by_one_row_at_most(strata, rows):
    folded = ft.add_folds(table(rows), k=7, strata=strata)
    assert set(folded["fold"]) == set(range(1, 8))
    assert max(spread(folded), spread(folded, *strata), spread(folded, strata[0])) <= 1


@pytest.mark.parametrize("rows", [100, 10_000])
def test_numbers_are_stratified_by_quantile(rows):
    quartile = ((pl.col("price").rank() - 1) // (rows // 4)).alias("quartile")
    assert spread(ft.add_folds(table(rows), strata="price"), quartile) <= 1
    both = ft.add_folds(table(rows), strata=["price", "y"])
    assert max(spread(both, "y"), spread(both, "y", quartile)) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_and_nulls_are_strata_like_any_other(seed):
    folded = ft.add_folds(pl.DataFrame({"y": [1] * 5 + [None] * 10 + [0] * 85}), strata="y", seed=seed)
    assert folded["fold"].null_count() == spread(folded, "y") == 0


@pytest.mark.parametrize("options", [{}, {"strata": "y"}, {"strata": "id"}, {"group": "age"}])
def test_seeds_and_repeats_give_other_partitions(options):
    repeated = ft.add_folds(table(300), repeats=2, **options)
    assert repeated.columns[-2:] == ["fold_1", "fold_2"]
    assert repeated.equals(ft.add_folds(table(300), repeats=2, **options))
    reseeded = ft.add_folds(table(300), seed=1, **options)["fold"]
    for other in [repeated["fold_2"], reseeded]:
        assert len(set(zip(repeated["fold_1"], other, strict=True))) > 15


def test_only_training_rows_get_a_fold():
    folded = ft.add_folds(ft.add_split(table(200), train=0.5, validation=0.2), strata="y")
    assert folded["fold"].is_not_null().to_list() == (folded["split"] == "train").to_list()
    assert spread(folded.drop_nulls(), "y") <= 1


@pytest.mark.parametrize(("groups", "slack"), [(60, 0.03), (20_000, 0.005)])
def test_groups_stay_whole_with_balanced_sizes_and_strata(groups, slack):
    random = np.random.default_rng(2)
    sizes = random.integers(1, 20, groups)
    rows = pl.DataFrame({"g": np.repeat(range(groups), sizes), "y": np.repeat(random.random(groups) < 0.3, sizes)})
    rows = rows.with_columns(g=pl.col("g").replace(0, None))
    folded, split = ft.add_folds(rows, group="g", strata="y"), ft.add_split(rows, group="g", strata="y")
    assert folded.n_unique(["g", "fold"]) == split.n_unique(["g", "split"]) == groups
    assert folded["fold"].null_count() == 0
    for part in [pl.lit(True), pl.col("y")]:
        assert spread(folded.filter(part)) <= 2 * slack * rows.filter(part).height
        assert (split.filter(part)["split"] == "train").mean() == pytest.approx(0.75, abs=slack)


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_a_rare_class_reach_every_fold(seed):
    rows = pl.DataFrame({"g": np.arange(1000) // 10, "y": np.isin(np.arange(1000), [5, 115, 225, 335, 445])})
    folded = ft.add_folds(rows, group="g", strata="y", seed=seed)
    assert spread(folded) == spread(folded, "y") == 0


def test_one_huge_group_gets_a_fold_to_itself():
    folded = ft.add_folds(pl.DataFrame({"g": [0] * 5000 + list(range(1, 8001))}), group="g")
    assert sorted(folded["fold"].value_counts()["count"]) == [2000, 2000, 2000, 2000, 5000]


def test_no_part_is_left_without_a_group():
    rows = pl.DataFrame({"g": [0] * 50 + [1] * 2 + [2]})
    assert ft.add_split(rows, train=0.9, validation=0.05, group="g")["split"].n_unique() == 3
    assert ft.add_folds(rows, k=3, group="g")["fold"].n_unique() == 3


def test_a_lazy_split_puts_no_row_in_both_parts_even_if_its_source_has_no_order():
    split = ft.add_split(table(2000).lazy().select(pl.col("id").shuffle()))
    train, test = (set(split.filter(split=part).collect()["id"]) for part in ["train", "test"])
    assert (len(train), len(test), len(train | test)) == (1500, 500, 2000)


def test_other_kinds_of_table(tmp_path):
    expected = ft.add_folds(ft.add_split(table(40)))
    frame = table(40).to_pandas().set_axis(range(140, 100, -1))
    folded = ft.add_folds(ft.add_split(frame))
    assert isinstance(folded, pd.DataFrame)
    assert folded.index.equals(frame.index)
    assert pl.from_pandas(folded).equals(expected)
    table(40).write_parquet(tmp_path / "rows.parquet")
    assert ft.add_folds(ft.add_split(tmp_path / "rows.parquet")).equals(expected)


@pytest.mark.parametrize("name", ["*", "^a$", "a.b", "code"])
@pytest.mark.parametrize("role", ["strata", "group", "key"])
def test_column_names_are_taken_literally(name, role):
    odd = ft.add_folds(table(50).rename({"age": name}), **{role: name})
    assert odd["fold"].equals(ft.add_folds(table(50), **{role: "age"})["fold"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rows: ft.add_split(rows, train=75), "between 0 and 1, not 75"),
        (lambda rows: ft.add_split(rows, train=float("nan")), "between 0 and 1"),
        (lambda rows: ft.add_split(rows, train=0.8, validation=0.3), "add up to more than 1"),
        (lambda rows: ft.add_split(rows, train=0), "nothing to fit on"),
        (lambda rows: ft.add_split(rows, validation=0.01), "leaves 'validation' empty"),
        (lambda rows: ft.add_split(rows, seed=None), "`seed` must be a whole number"),
        (lambda rows: ft.add_split(rows.clear()), "no rows"),
        (lambda rows: ft.add_split(ft.add_split(rows)), "already has 'split'"),
        (lambda rows: ft.add_split(rows, key="id", strata="y"), "`key` cannot be combined with `strata`"),
        (lambda rows: ft.add_split(rows, time="id", group="y"), "`time` cannot be combined with `group`"),
        (lambda rows: ft.add_split(rows, strata="teir"), "Did you mean 'tier'"),
        (lambda rows: ft.add_split(rows, strata=rows["y"]), "not Series"),
        (lambda rows: ft.add_split(rows, key=pl.concat_list("id")), "of type List"),
        (lambda rows: ft.add_split(rows, key=pl.col("id", "y")), "is one column"),
        (lambda rows: ft.add_split(rows, strata=pl.col("y").max()), "1 values for 30 rows"),
        (lambda rows: ft.add_folds(rows.with_columns(split="tier").to_pandas(), key="id"), "'split' holds 'bronze'"),
        (lambda rows: ft.add_folds(rows, k=1), "`k` must be a whole number from 2"),
        (lambda rows: ft.add_folds(rows, k=2.5), "`k` must be a whole number"),
        (lambda rows: ft.add_folds(rows, repeats=0), "`repeats` must be"),
        (lambda rows: ft.add_folds(rows, k=31), "31 folds from 30 training rows"),
        (lambda rows: ft.add_folds(rows, group="tier"), "5 folds from 3 groups"),
        (lambda rows: ft.add_folds(ft.add_folds(rows), repeats=2), "already has 'fold'"),
        (lambda rows: ft.add_folds(rows.with_columns(split="tier")), "Column 'split' holds 'bronze'"),
        (lambda rows: ft.add_folds(rows.lazy().with_columns(split="y"), key="id"), "'split' is of type Int64"),
    ],
)
def test_impossible_requests_are_refused_with_the_cause(call, cause):
    with pytest.raises(ft.FrametuneError, match=cause):
        call(table(30))
