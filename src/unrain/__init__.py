"""Remove raindrops and rain streaks from photos and video."""
