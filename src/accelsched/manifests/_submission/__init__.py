"""What a cluster does with a job before any queue sees it: change it, refuse it or hold it for good."""
