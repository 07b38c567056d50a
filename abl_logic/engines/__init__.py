"""Ground programs and arrays in, arrays out. Nothing here knows a language, or torch."""
