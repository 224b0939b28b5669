"""From an estimate to a finished fit: covariances, profiles and intervals."""
