/* ---- Function ports and files ---- */
