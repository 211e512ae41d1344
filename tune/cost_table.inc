/* Written by scripts/fit-cost-model. */
