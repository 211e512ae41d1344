/* ---- The tuner ---- */
