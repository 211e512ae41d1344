/* ---- Transforms ---- */
