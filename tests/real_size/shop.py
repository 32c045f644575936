"""One seeded shop: four stores, ten weeks and over 300,000 till lines, with patterns planted for the cases to find.

Each table is made once and shared, so copy it before you change it.
"""

from functools import cache

import numpy as np
import pandas as pd

DAYS = pd.date_range("2025-03-03", "2025-05-11")
LAST_DAY = DAYS[-1].date()
STORES = pd.DataFrame(
    {"store": ["Abbey", "Bridge", "Castle", "Harbour"], "region": ["Inland", "Inland", "Hills", "Coast"]}
)
CUSTOMERS = pd.DataFrame(
    {
        "customer_id": [f"C{number}" for number in range(1001, 3001)],
        "life_stage": np.resize(["Single", "Couple", "Family"], 2000),
    }
)
# The job knows the first two for walk-in ids. The staff's shared card looks like a good customer.
WALK_IN_IDS, STAFF_CARD = ["guest", "0"], "K77"

_RECEIPTS_BY_WEEKDAY = [900, 900, 950, 1000, 1200, 1350, 800]
# Name, category, type, and the share of baskets before any pattern is planted.
_NAMED_PRODUCTS = [
    ("Milk", "Dairy", "Milks", 0.25),
    ("Crème fraîche", "Dairy", "Creams", 0.03),
    ("Butter", "Dairy", "Spreads", 0),
    ("Margarine", "Dairy", "Spreads", 0),
    ("Bread", "Bakery", "Loaves", 0.2),
    ("Burger buns", "Bakery", "Rolls", 0.02),
    ("Hot cross buns", "Bakery", "Rolls", 0),
    ("Burgers", "Meat", "Beef", 0.04),
    ("Strawberries", "Fruit", "Berries", 0.04),
    ("Ketchup", "Sauces", "Table sauces", 0.02),
    ("Pesto", "Sauces", "Pasta sauces", 0.02),
    ("Pasta", "Pantry", "Dry goods", 0.05),
    ("Saffron", "Pantry", "Spices", 0),
    ("Paella rice", "Pantry", "Dry goods", 0),
    ("Easter egg", "Pantry", "Sweets", 0),
    ("Ice lolly", "Pantry", "Sweets", 0),
    ("Gin", "Drinks", "Spirits", 0.07),
    ("Tonic", "Drinks", "Mixers", 0.02),
    ("Beer", "Drinks", "Beers", 0.03),
    ("Cola", "Drinks", "Colas", 0),
    ("Diet cola", "Drinks", "Colas", 0),
    ("Flowers", "Gifts", "Bouquets", 0.03),
    ("Gift wrap", "Gifts", "Wrapping", 0.005),
    ("Sun cream", "Beach", "Sun care", 0),
    ("Beach ball", "Beach", "Toys", 0),
    ("Carrier bag", "Charges", "Bags", 0.1),
    ("Bottle deposit", "Charges", "Deposits", 0),
]
NOT_GOODS = ["Carrier bag", "Bottle deposit"]
# Ten flavours of each fill the shelves. Only the jams are bought together.
_RANGES = {
    "Yoghurt": "Dairy",
    "Muffin": "Bakery",
    "Jam": "Pantry",
    "Biscuits": "Pantry",
    "Tea": "Drinks",
    "Juice": "Drinks",
    "Smoothie": "Fruit",
    "Candle": "Gifts",
}
_FLAVOURS = ["Apple", "Cherry", "Fig", "Ginger", "Lemon", "Mango", "Orange", "Peach", "Plum", "Vanilla"]
_DEPARTMENTS = {
    **dict.fromkeys(["Dairy", "Bakery", "Meat", "Fruit"], "Fresh"),
    **dict.fromkeys(["Sauces", "Pantry", "Drinks"], "Grocery"),
    **dict.fromkeys(["Gifts", "Beach", "Charges"], "Other"),
}


@cache
def products():
    """`sku, name, department, category, type, margin`, and the `price` and `share` that the lines are made from."""
    rng = np.random.default_rng(1)
    flavoured = [
        (f"{flavour} {kind.lower()}", category, kind, 0.7 / rng.uniform(4, 50))
        for kind, category in _RANGES.items()
        for flavour in _FLAVOURS
    ]
    table = pd.DataFrame(_NAMED_PRODUCTS + flavoured, columns=["name", "category", "type", "share"])
    return table.assign(
        sku=[f"P{number}" for number in rng.permutation(len(table)) + 100],
        department=table.category.map(_DEPARTMENTS),
        margin=rng.integers(10, 50, len(table)) / 100,
        price=rng.integers(15, 90, len(table)) / 10,
    )[["sku", "name", "department", "category", "type", "margin", "price", "share"]]


def skus(*names):
    """The labels of some products, sorted as in an itemset."""
    return tuple(sorted(products().set_index("name").sku[list(names)]))


@cache
def lines():
    """The till's export, in order of time."""
    rng = np.random.default_rng(2)
    receipts = _receipts(rng)
    bought = _purchases(rng, receipts)
    rows, columns = np.nonzero(bought.to_numpy())
    sold = receipts.iloc[rows].reset_index(drop=True)
    sold["sku"] = products().sku.to_numpy()[columns]
    sold["quantity"] = rng.choice([1, 2, 3], len(sold), p=[0.8, 0.15, 0.05])
    sold["is_on_offer"] = rng.random(len(sold)) < 0.1

    returns = _returns(rng, sold)
    others = sold[~sold.receipt_id.isin(sold.receipt_id[returns.index])]
    scanned_twice = others.sample(3000, random_state=3)
    mistakes = others.sample(1500, random_state=4)
    mistakes = mistakes.assign(sku=rng.choice(products().sku, len(mistakes)), is_on_offer=False)
    corrections = mistakes.assign(quantity=-mistakes.quantity)
    return _priced(pd.concat([sold, scanned_twice, mistakes, corrections, returns]))


def _receipts(rng):
    days = DAYS.repeat([_RECEIPTS_BY_WEEKDAY[day.weekday()] for day in DAYS])
    n = len(days)
    ids = rng.choice(["card", *WALK_IN_IDS, STAFF_CARD, None], n, p=[0.7, 0.08, 0.06, 0.01, 0.15])
    return pd.DataFrame(
        {
            "receipt_id": np.arange(n) + 100_000,
            "sold_at": (days + pd.to_timedelta(rng.integers(8 * 60, 22 * 60, n), unit="min")).sort_values(),
            "store": rng.choice(STORES.store, n, p=[0.35, 0.3, 0.2, 0.15]),
            "till": rng.choice(["front", "kiosk", "scanner"], n, p=[0.6, 0.1, 0.3]),
            "customer_id": np.where(ids == "card", rng.choice(CUSTOMERS.customer_id, n), ids),
        }
    )


def _purchases(rng, receipts):
    """A row of truths for each receipt, with a column for each product's name."""

    def chance(share):
        return rng.random(len(receipts)) < share

    def is_among(first, last):
        return receipts.customer_id.isin(CUSTOMERS.customer_id[first:last])

    bought = pd.DataFrame({row.name: chance(row.share) for row in products().itertuples()})

    for driver, partner, share in [
        ("Gin", "Tonic", 0.7),
        ("Pasta", "Pesto", 0.5),
        ("Burgers", "Burger buns", 0.6),
        ("Burgers", "Ketchup", 0.4),
        ("Flowers", "Gift wrap", 0.4),
        ("Flowers", "Carrier bag", 0.5),
        ("Beer", "Bottle deposit", 1),
        ("Bread", "Plum jam", 0.1),
        ("Bread", "Fig jam", 0.08),
    ]:
        bought[partner] |= bought[driver] & chance(share)

    # A pair that is new in the last four weeks, and a launch in the last one.
    bought["Crème fraîche"] |= bought["Strawberries"] & chance(0.5) & (receipts.sold_at >= DAYS[-28])
    bought["Ice lolly"] = chance(0.05) & (receipts.sold_at >= DAYS[-7])

    # Pairs that only share a store, or a fortnight.
    for name in ("Sun cream", "Beach ball"):
        bought[name] = chance(0.2) & (receipts.store == "Harbour")
    for name in ("Easter egg", "Hot cross buns"):
        bought[name] = chance(0.2) & receipts.sold_at.between(DAYS[35], DAYS[49])

    # The habit of twelve households.
    bought["Saffron"] = bought["Paella rice"] = is_among(0, 12) & chance(0.8)

    # Substitutes. The colas never share a basket, and the spreads, which sell less, sometimes do.
    wants_cola, takes_diet = is_among(100, 900) & chance(0.6), chance(0.5)
    bought["Cola"], bought["Diet cola"] = wants_cola & ~takes_diet, wants_cola & takes_diet
    wants_spread, takes_butter, takes_both = is_among(700, 1000) & chance(0.5), chance(0.5), chance(0.07)
    bought["Butter"] = wants_spread & (takes_butter | takes_both)
    bought["Margarine"] = wants_spread & (~takes_butter | takes_both)
    return bought


def _returns(rng, sold):
    """Purchases that come back whole on the next day, each on a receipt of its own.

    The customer has not bought the item again in between, so there is no doubt which purchase it undoes.
    """
    carded = sold[sold.customer_id.isin(CUSTOMERS.customer_id) & (sold.sold_at < DAYS[-1])]
    by_account = carded.groupby(["customer_id", "sku"]).sold_at
    gaps = pd.concat([by_account.diff(), -by_account.diff(-1)], axis=1)
    clear = carded[~(gaps <= pd.Timedelta(days=1)).any(axis=1)]
    chosen = clear[rng.random(len(clear)) < 0.01]
    return chosen.assign(
        receipt_id=np.arange(len(chosen)) + 500_000,
        sold_at=chosen.sold_at + pd.Timedelta(days=1),
        quantity=-chosen.quantity,
    )


def _priced(sold):
    sold = sold.sort_values(["sold_at", "receipt_id"], kind="stable", ignore_index=True)
    product = products().set_index("sku").loc[sold.sku].reset_index()
    unit_price = (product.price * np.where(sold.is_on_offer, 0.8, 1)).round(2)
    return sold.drop(columns="is_on_offer").assign(
        description=product.name,
        unit_price=unit_price,
        amount=(unit_price * sold.quantity).round(2),
        discount=((product.price - unit_price) * sold.quantity).round(2) + 0.0,
    )
