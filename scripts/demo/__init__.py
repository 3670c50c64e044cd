"""The terminal demo: make demo."""
