"""report.html and the workbook: `selection` picks rows with Spark, `building` draws them without."""
