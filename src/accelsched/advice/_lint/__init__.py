"""What is valid, but will not work as meant."""
