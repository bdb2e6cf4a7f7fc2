"""`make bench`: scoreloop and its peers, side by side in one run."""
