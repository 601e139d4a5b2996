"""What else could explain a score: geometry, confounds, leakage and novelty."""
