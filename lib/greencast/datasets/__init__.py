"""The public data sets, the corpus and their synthetic substitutes."""
