"""What cells mean: numbers, dates, words and gaps, however they are spelled."""
