"""Live listening: sources, the watch that never goes deaf silently, and the receivers of its events."""
