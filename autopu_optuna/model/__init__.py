"""From a finished search to a model and its estimates. Nothing here knows a database."""
