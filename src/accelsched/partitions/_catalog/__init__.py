"""A site's own filter: which partitions a GPU job may go to."""
