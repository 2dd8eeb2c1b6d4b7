"""What is tuned on: the table, its folds, the thing to predict and the metrics."""
