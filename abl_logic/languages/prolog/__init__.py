"""The Prolog adapter. Python and Prolog exchange only escaped terms one way and JSON the other."""
