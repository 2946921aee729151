"""Long runs: many photos to one results file, on this machine or a Ray cluster, going on after a kill."""
