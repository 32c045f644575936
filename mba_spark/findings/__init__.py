"""Associations that survive a comparison with baskets that have as many other items."""
