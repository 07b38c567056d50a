"""Knowledge bases that compute a result from a labelling: Python and Prolog."""
