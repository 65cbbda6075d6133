"""The operations of the field interpreter, one family to a module. Each has a value and a bound."""
