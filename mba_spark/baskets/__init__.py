"""From till lines to packed baskets: clean, match returns, assemble, count."""
