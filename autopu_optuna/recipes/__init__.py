"""What a study searches and how, as data. Nothing here runs a trial."""
