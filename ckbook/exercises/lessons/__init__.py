"""One file of exercises for each lesson."""
