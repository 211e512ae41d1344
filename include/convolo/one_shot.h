/* ---- One-shot calls ---- */
