"""Paired sets, alignment, and rendered drops and streaks."""
