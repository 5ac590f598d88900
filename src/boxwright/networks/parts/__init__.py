"""Small parts that every meta-architecture shares."""
