"""The pages that we serve, behind one guard."""
