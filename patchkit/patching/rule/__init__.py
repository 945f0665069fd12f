"""Rules: reading them, and matching their anchors."""
