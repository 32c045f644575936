"""Distributed Eclat, its thresholds and limits, and the recount of chosen itemsets."""
