"""Finding the table in the rows of a CSV file or a sheet: its header, and what is not data."""
