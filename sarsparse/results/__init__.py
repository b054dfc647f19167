"""What a result says: its tables, ambiguities, ranked hypotheses and the probability of a region."""
