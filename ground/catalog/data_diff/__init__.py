"""`compare`: the data diff of two tables, wherever they are kept."""
