/* Written by scripts/fit_cost_model.py. */
