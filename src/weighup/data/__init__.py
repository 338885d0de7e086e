"""Tables and arrays on their way in and out."""
