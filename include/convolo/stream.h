/* ---- Streams ---- */
