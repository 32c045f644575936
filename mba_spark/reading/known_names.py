"""Well-known headers, as `name_key` leaves them. Within a role, an earlier tier wins."""

import re
from itertools import product

from mba_spark.reading.columns import name_key


def _names(words: str, endings: str = "-") -> frozenset[str]:
    """Each word with each ending; "-" is no ending."""
    return frozenset(word + ending.strip("-") for word, ending in product(words.split(), endings.split()))


_ID = "id no nr num number key code ref"
_RECEIPT = "basket transaction trans txn tx order invoice receipt ticket bill cart sale"
_ARTICLE = "item product prod article stock sku"
_EVENT = "invoice order transaction trans txn tx sale sales purchase receipt business trading bill event"

KNOWN: dict[str, list[frozenset[str]]] = {
    "basket": [_names(_RECEIPT, _ID) | {"tid"}, _names(_RECEIPT) - {"sale"}],
    "item": [
        _names(_ARTICLE, _ID) | _names("sku upc ean gtin plu barcode"),
        _names("item items product products article itemlist productlist"),
        _names("item product article", "name description desc title") | {"description"},
    ],
    "time": [
        _names(_EVENT, "date time datetime timestamp ts dt day")
        | _names("date time datetime timestamp ts dt ds day timeofday createdat soldat purchasedat orderedat")
    ],
    "quantity": [
        _names("quantity qty units unitssold quantitysold qtysold quantityordered itemquantity itemqty")
    ],
    "amount": [
        _names("amount sales revenue spend netamount netsales")
        | _names("sales line", "amount value")
        | _names("linetotal")
    ],
    "unit_price": [_names("unitprice priceeach priceperunit")],
    "discount": [_names("discount discountamount retaildisc linediscount")],
    "customer": [
        _names("customer cust client member household user shopper loyalty loyaltycard", f"- {_ID}")
    ],
    "store": [_names("store shop branch outlet", f"- {_ID}"), _names("store shop branch outlet", "name")],
}
ROW_IDS = _names("id index row rowid unnamed0")
DATE_PARTITIONS = _names(_EVENT, "date dt day") | _names("date dt ds day")
ROW_TOTALS = KNOWN["quantity"][0] | KNOWN["amount"][0] | KNOWN["discount"][0] | {"total", "itemcount"}
ANY_KNOWN = ROW_IDS.union(*(tier for tiers in KNOWN.values() for tier in tiers))

_NUMBERED_ITEM = re.compile(r"(item|product|article|sku|col|column)s?\d+")


def is_numbered_item(name: str) -> bool:
    """Item1, Item2 and so on, above ragged baskets."""
    return bool(_NUMBERED_ITEM.fullmatch(name_key(name)))


def item_number(name: str) -> int:
    return int(re.sub(r"\D", "", name_key(name)))


def fits(role: str, columns: list[str]) -> list[list[str]]:
    """The columns whose header suggests the role, by tier, leaving out empty tiers."""
    tiers = ([column for column in columns if name_key(column) in tier] for tier in KNOWN[role])
    return [tier for tier in tiers if tier]
