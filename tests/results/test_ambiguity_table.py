import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss
from sarsparse.results.hypotheses import ranked_hypotheses
from sarsparse.results.wording import percent


def test_each_cause_is_named_in_words_most_important_first(result):
    table = ss.ambiguities(result)
    assert table["cause"].tolist() == ["height sidelobe", "unresolved pair", "line or points", "low SNR"]
    assert table["description"].tolist() == [
        "One scatterer, at height 0.40 m (71%) or 1.60 m (26%), or nothing (3%): "
        "a height sidelobe and low SNR",
        "One scatterer (60%), or two scatterers, 0.12 m apart (40%): an unresolved pair",
        "One line, 1.50 m long (80%), or two scatterers, 1.00 m apart (20%): a line and points echo alike",
        "One scatterer (30%), or nothing (70%): low SNR",
    ]


def test_the_columns_describe_the_two_leading_explanations(result):
    height, *_, faint = ss.ambiguities(result).itertuples()
    assert (height.z, height.rival_z, height.rival_probability) == pytest.approx((0.4, 1.6, 0.26))
    assert height.coherence == 0.7
    assert (faint.x, faint.count, faint.rival_count, faint.rival_probability) == (3, 1, 0, 0.7)
    assert np.isnan([faint.rival_x, faint.coherence, faint.fused_probability]).all()


def test_a_rival_outside_the_box_is_said_to_be(build):
    make, point, at_sidelobe = build
    top = point(0, 0, 2.5)
    (words,) = ss.ambiguities(make([[(0.6, [top]), (0.4, [at_sidelobe(top, 1)])]]))["description"]
    assert "3.50 m (40%, outside the box)" in words


def test_a_doubtful_neighbour_of_a_sure_scatterer_is_the_one_placed(build):
    make, point, at_sidelobe = build
    sure = point(0, 0, 0, 40)
    ghost = at_sidelobe(point(0, 0, 0, 12), 1)
    (row,) = ss.ambiguities(make([[(0.6, [sure, ghost]), (0.4, [sure])]])).itertuples()
    assert (row.cause, row.z, row.count, row.rival_count) == ("height sidelobe", pytest.approx(1), 2, 1)


def test_several_looks_keep_their_own_ambiguities(fused):
    table = ss.ambiguities(fused)
    assert table["look"].value_counts().to_dict() == {0: 4, 1: 2}
    assert table["fused_probability"].iloc[0] == pytest.approx(0.71)


def test_nothing_in_doubt_gives_an_empty_table_with_every_column(result, empty, by_l1):
    for table in map(ss.ambiguities, (empty, by_l1)):
        assert table.empty and list(table) == list(ss.ambiguities(result))


places = st.tuples(*[st.sampled_from([0.0, 0.1, 0.3, 1.0])] * 3, st.just(20.0), st.sampled_from([0.0, 1.0]))


@given(st.lists(st.frozensets(places, max_size=3), min_size=2, max_size=4, unique=True))
def test_any_rivals_get_a_whole_sentence_and_a_place(build, ways):
    table = ss.ambiguities(build[0]([[(1 / len(ways), sorted(way)) for way in ways]]))
    assert len(table) <= 1 and table[["x", "y", "z"]].notna().all(axis=None)
    assert (table["probability"] + table["rival_probability"] <= 1 + 1e-9).all()
    assert all(words.count("%") >= 2 and "nan" not in words for words in table["description"])


def test_hypotheses_say_how_they_differ_from_the_best(result):
    best, second = ranked_hypotheses(result, 10)[0]
    assert second.difference == "Moves the point at (0.00, 0.00, 0.40) m to height 1.60 m"
    assert np.exp(second.log_odds) == pytest.approx(0.26 / 0.71)
    assert (best.count, second.count) == (5, 5)


def test_a_hypothesis_that_differs_only_outside_the_box_is_left_out(build):
    make, point, _ = build
    assert len(ranked_hypotheses(make([[(0.6, [point(9, 0, 0)]), (0.4, [])]]), 10)[0]) == 1


def test_other_data_is_refused():
    with pytest.raises(ss.InputError, match="result of sarsparse.reconstruct"):
        ss.ambiguities(pd.DataFrame())


def test_the_report_names_both_heights_at_odds_that_hold_over_noise_draws(tmp_path):
    study = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "ambiguity_odds.py"))
    draws = [study["draw"](seed) for seed in range(30)]
    claims = pd.DataFrame([claim for draw in draws for claim in study["claims"](*draw)])
    first = claims[claims["first"]]
    assert len(first) > 50
    assert claims["right"].sum() >= 0.95 * len(first)  # the true height is among those named
    error = np.sqrt((first["stated"] * (1 - first["stated"])).sum())
    assert abs(first["right"].sum() - first["stated"].sum()) < 3 * error

    found = next(found for _, found in draws if "height sidelobe" in ss.ambiguities(found)["cause"].values)
    row = ss.ambiguities(found).query("cause == 'height sidelobe'").iloc[0]
    assert abs(row["z"] - row["rival_z"]) == pytest.approx(1.01, abs=0.05)
    page = ss.report(found, tmp_path / "report.html").read_text("utf-8")
    assert f"{row['z']:z.2f} m ({percent(row['probability'])}" in page
    assert f"{row['rival_z']:z.2f} m ({percent(row['rival_probability'])}" in page
