"""Each tool, declared once, and the dispatcher that runs them."""
