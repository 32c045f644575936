"""Plotly figures as plain dicts, which spares its slow imports and validation."""
