"""`[recommendations]` and `[evaluation]`. pandas says what may be recommended; the scores are tested elsewhere."""

import numpy as np
import pytest

from tests.real_size import expected, files, shop
from tests.real_size.cases import assert_same, uses


@uses({"recommendations.never": ["Tonic"], "recommendations.sold_within_days": 14})
def test_barred_items_and_those_that_stopped_selling_are_not_offered(case):
    last_sale = expected.sales().groupby("sku").day.max()
    stopped = set(last_sale.index[last_sale < shop.DAYS[-14]])
    assert stopped == set(shop.skus("Easter egg", "Hot cross buns"))
    barred = stopped | set(shop.skus("Tonic", *shop.NOT_GOODS))
    offered = (~last_sale.index.to_series().isin(barred)).rename_axis("item").reset_index(name="offered")
    assert_same(case.table("recommender_items"), offered)
    assert barred.isdisjoint(case.table("also_bought").other)


@uses({"products.path": files.products, "recommendations.max_variants": 1})
def test_a_list_holds_one_variant_of_a_thing(case):
    def with_types(lists):
        return lists.assign(type=lists.other.map(shop.products().set_index("sku").type)).sort_values("rank")

    capped = with_types(case.table("also_bought"))
    usual = with_types(case.table("also_bought", {"recommendations.max_variants": None}))
    assert usual.duplicated(["item", "type"]).any()
    assert not capped.duplicated(["item", "type"]).any()
    # Each type's best stays, and further items fill the places that come free at the end.
    best = usual.drop_duplicates(["item", "type"])
    best = best.assign(rank=best.groupby("item").cumcount() + 1)[["item", "rank", "other", "score"]]
    assert_same(capped.merge(best[["item", "rank"]]), best)


@uses({"evaluation.test_share": 0.3, "evaluation.top_k": 3, "evaluation.commonest": 30})
def test_the_evaluation(case):
    sales = expected.sales()
    by_day = sales.groupby("day").receipt_id.nunique()
    share_from = by_day[::-1].cumsum() / by_day.sum()
    first_tested = (share_from - 0.3).abs().idxmin()
    goods = sales[~sales.sku.isin(shop.skus(*shop.NOT_GOODS))]
    best_sellers = expected.items(goods[goods.day < first_tested]).nlargest(30, "freq")["item"]
    later = expected.matrix(goods[goods.day >= first_tested]).reindex(columns=best_sellers, fill_value=False)
    tested = later[later.sum(axis=1) > 1]

    found = case.table("evaluation").set_index("method")
    assert set(found.split) == {f"by day, tested from {first_tested:%Y-%m-%d}"}
    assert set(found.baskets_tested) == {len(tested)}
    # Best sellers name a hidden item if fewer than three better ones are missing from its basket. The job
    # hides one by lot, so its rate is near the mean over all of them.
    is_named = tested & ((~tested).cumsum(axis=1) < 3)
    mean_rate = (is_named.sum(axis=1) / tested.sum(axis=1)).mean()
    four_errors = 4 * np.sqrt(0.25 / len(tested))
    assert found.hit_rate["best sellers"] == pytest.approx(mean_rate, abs=four_errors)
