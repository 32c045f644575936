"""The retailer's questions, one module each."""
