"""The engine for what does not compile as a whole: it compiles the parts, and passes messages."""
