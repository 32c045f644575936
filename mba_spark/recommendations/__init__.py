"""What else a shopper would buy: fitting, scoring and evaluation. `scoring` needs no Spark."""
