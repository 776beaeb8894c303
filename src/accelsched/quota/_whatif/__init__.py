"""What-if questions that need the engine's state. They take and return plain values."""
