"""Knowledge bases in ASP."""
