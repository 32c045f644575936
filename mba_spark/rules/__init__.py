"""Association rules: induced by joining itemsets, then measured and filtered."""
