"""Language models and encoders: calling them, and what that costs."""
