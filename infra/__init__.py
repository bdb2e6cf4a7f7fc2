"""What scoreloop runs on."""
