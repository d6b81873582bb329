"""What sessions show: explanations, comparisons, budgets and battery life."""
