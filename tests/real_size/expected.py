"""What the manual says that the job gives, worked out with pandas. Nothing here comes from mba_spark."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from tests.real_size import shop


def ledger(lines=None, *, dropped=None, remove_returned=False, walk_in_ids=shop.WALK_IN_IDS):
    """The lines with their `fate`: "kept", or the audit's reason. `dropped` has flags by reason, in order.

    They also get a `day`, and a `revenue` that is net of returns. Walk-in ids become blanks.
    """
    lines = (shop.lines() if lines is None else lines).assign(fate="kept")

    def drop(reason, flags):
        lines.loc[flags & (lines.fate == "kept"), "fate"] = reason

    if "sold_at" in lines and "day" not in lines:
        lines["day"] = lines.sold_at.dt.normalize()
    for reason, flags in (dropped or {}).items():
        drop(reason, flags)
    if "quantity" not in lines:
        return lines

    quantity = lines.quantity.where(lines.fate == "kept", 0)
    net = quantity.groupby([lines.receipt_id, lines.sku]).transform("sum")
    drop("quantity nets to zero", net == 0)
    lines["customer_id"] = lines.customer_id.mask(lines.customer_id.isin(walk_in_ids))
    returns, purchases = _matched_returns(lines[net < 0], lines[net > 0])
    drop("return of an earlier purchase", lines.index.isin(returns))
    drop("return", net < 0)
    if remove_returned:
        drop("returned later", lines.index.isin(purchases))
    return lines.assign(revenue=lines.amount.mask(lines.index.isin(purchases), 0))


def _matched_returns(returns, purchases):
    """The rows of the returns that follow a purchase of the same customer and item, and those of the purchases."""
    matches = pd.merge_asof(
        returns.reset_index(names="row"),
        purchases.dropna(subset="customer_id").reset_index(names="purchase"),
        on="sold_at",
        by=["customer_id", "sku"],
    ).dropna(subset="purchase")
    return matches.row, matches.purchase


def kept(ledger):
    return ledger[ledger.fate == "kept"]


@cache
def sales():
    """The lines that a default run keeps."""
    return kept(ledger())


def matrix(sales):
    """A row of truths for each basket, with a column for each item in label order."""
    return sales.groupby(["receipt_id", "sku"]).size().unstack(fill_value=0) > 0


def items(sales):
    freq = sales.groupby("sku").receipt_id.nunique()
    return pd.DataFrame({"item": freq.index, "freq": freq, "support": freq / sales.receipt_id.nunique()})


def itemsets(sales, min_count, max_len=None):
    held, found = matrix(sales), []
    labels = list(held)

    def extend(prefix, baskets, first):
        """`baskets` hold the prefix, and have the columns from `first` on."""
        counts = baskets.sum(axis=0)
        for at in np.flatnonzero(counts >= min_count):
            itemset = (*prefix, labels[first + at])
            found.append((itemset, len(itemset), counts[at], counts[at] / len(held)))
            if len(itemset) != max_len:
                extend(itemset, baskets[baskets[:, at], at + 1 :], first + at + 1)

    extend((), held.to_numpy(), 0)
    return pd.DataFrame(found, columns=["items", "size", "freq", "support"])


def rules(sales, min_count, min_confidence=0.1, *, max_len=None, max_consequent=1):
    freq = itemsets(sales, min_count, max_len).set_index("items").freq.to_dict()
    splits = [
        (tuple(item for item in itemset if item not in consequent), consequent, count)
        for itemset, count in freq.items()
        for size in range(1, min(max_consequent + 1, len(itemset)))
        for consequent in combinations(itemset, size)
    ]
    table = pd.DataFrame(splits, columns=["antecedent", "consequent", "freq"])
    n, xy = sales.receipt_id.nunique(), table.freq
    x, y = table.antecedent.map(freq.get), table.consequent.map(freq.get)
    table = table.assign(
        antecedent_freq=x,
        consequent_freq=y,
        support=xy / n,
        confidence=xy / x,
        lift=n * xy / (x * y),
        leverage=(n * xy - x * y) / n**2,
        conviction=x * (n - y) / (n * (x - xy)),
    )
    return table[table.confidence >= min_confidence]


def pairs(sales, min_count):
    """Each pair in both directions."""
    held = matrix(sales).astype(float)
    freq, both = held.sum(), (held.T @ held).rename_axis(index="item", columns="other")
    table = both.stack().astype(int).reset_index(name="freq").query("item != other and freq >= @min_count")
    x, y = table["item"].map(freq), table.other.map(freq)
    return table.assign(jaccard=table.freq / (x + y - table.freq), affinity=table.freq / np.sqrt(x * y))


def similar_items(sales, min_count, top_k):
    table = pairs(sales, min_count).sort_values(["jaccard", "other"], ascending=[False, True])
    return table.assign(rank=table.groupby("item").cumcount() + 1).query("rank <= @top_k")


def trade_hours(sales):
    """The hours of the week that have a basket."""
    receipts = sales.drop_duplicates("receipt_id")
    by = [receipts.day.dt.day_name().rename("weekday"), receipts.sold_at.dt.hour.rename("hour")]
    return receipts.groupby(by).size().reset_index(name="freq")


def review(sales, levels=()):
    """The category review of single items, and of some columns of the product table."""
    product = shop.products().set_index("sku")
    goods = sales[~sales.sku.isin(shop.skus(*shop.NOT_GOODS))].join(product, on="sku")
    goods = goods.assign(
        item=goods.sku,
        earned=goods.revenue * goods.margin,
        discounted=goods.revenue * (goods.discount != 0),
    )

    def at_level(level):
        by_value = goods.groupby(level)
        columns = {
            "freq": by_value.receipt_id.nunique(),
            "revenue": by_value.revenue.sum(),
            "margin": by_value.earned.sum(),
            "customer_share": by_value.customer_id.nunique() / sales.customer_id.nunique(),
            "discount_share": by_value.discounted.sum() / by_value.revenue.sum(),
        }
        return pd.DataFrame(columns).reset_index(names="item").assign(level=level)

    return pd.concat(map(at_level, ["item", *levels]))
