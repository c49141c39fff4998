"""Why a row scores as it does, and how far new rows are like the fitted ones."""
